def uno():
    return 1
