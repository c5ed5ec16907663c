import math


def lcm(a, b):
    return math.lcm(a, b)
