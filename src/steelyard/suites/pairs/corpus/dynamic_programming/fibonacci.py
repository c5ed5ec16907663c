known = {0: 0, 1: 1}


def fibonacci(n):
    if n < 0 or n > 70:
        raise ValueError("out of range")
    if n not in known:
        known[n] = fibonacci(n - 1) + fibonacci(n - 2)
    return known[n]
