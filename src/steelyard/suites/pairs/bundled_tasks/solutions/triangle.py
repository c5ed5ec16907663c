def triangle(a, b, c):
    if a >= b + c or b >= a + c or c >= a + b:
        raise ValueError("a, b and c must form a triangle")
    return len({a, b, c})
