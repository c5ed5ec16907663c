def gcd(a, b):
    if max(abs(a), abs(b)) > 1_000_000_000:
        raise ValueError("out of range")
    while b != 0:
        a, b = b, a % b
    return abs(a)
