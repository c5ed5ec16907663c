def dot(a, b):
    if len(a) != len(b):
        raise ValueError("a and b must have the same length")
    return sum(x * y for x, y in zip(a, b, strict=True))
