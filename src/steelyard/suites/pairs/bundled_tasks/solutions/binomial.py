import math


def binomial(n, k):
    return math.comb(n, k)
