import math


def factorial(n):
    if not 0 <= n <= 12:
        raise ValueError("n must be from 0 to 12")
    return math.factorial(n)
