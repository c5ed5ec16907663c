"""Streams the digits of pi by a spigot."""

import sys
from itertools import count, islice


def pi_digits():
    total, numerator, denominator = 0, 1, 1
    for k in count(1):
        total = (total + 2 * numerator) * (2 * k + 1)
        denominator *= 2 * k + 1
        numerator *= k
        if numerator <= total:
            digit = (3 * numerator + total) // denominator
            if digit == (4 * numerator + total) // denominator:
                yield str(digit)
                total, numerator = 10 * (total - digit * denominator), 10 * numerator


def main(wanted):
    digits, printed = islice(pi_digits(), wanted), 0
    while line := "".join(islice(digits, 10)):
        printed += len(line)
        print(f"{line:10}\t:{printed}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
