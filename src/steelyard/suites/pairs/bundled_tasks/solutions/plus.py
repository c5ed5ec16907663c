def plus(a, b):
    if not -(2**31) <= a + b < 2**31:
        raise ValueError("the sum of a and b overflows")
    return a + b
