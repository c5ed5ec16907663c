def times(a, b):
    if not -(2**31) <= a * b < 2**31:
        raise ValueError("the product of a and b overflows")
    return a * b
