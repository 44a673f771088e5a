def two():
    return 22
