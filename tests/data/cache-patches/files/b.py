import a

print(a.uno())
