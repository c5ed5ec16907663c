def digitsum(n):
    return sum(map(int, str(abs(n))))
