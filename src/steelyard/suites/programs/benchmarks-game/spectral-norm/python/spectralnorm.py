"""Finds the spectral norm of an infinite matrix's corner by the power method."""

import sys
from math import sqrt
from operator import mul


def entry(i, j):
    return 1 / ((i + j) * (i + j + 1) // 2 + i + 1)


def times_a_then_its_transpose(vector):
    places = range(len(vector))
    between = [sum(entry(i, j) * x for j, x in enumerate(vector)) for i in places]
    return [sum(entry(j, i) * x for j, x in enumerate(between)) for i in places]


def main(size):
    u = [1.0] * size
    for _ in range(10):
        v = times_a_then_its_transpose(u)
        u = times_a_then_its_transpose(v)
    print(f"{sqrt(sum(map(mul, u, v)) / sum(map(mul, v, v))):.9f}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
