"""Writes DNA sequences: one by repeating, and two by drawing at random."""

import sys
from bisect import bisect
from itertools import accumulate, cycle, islice

WIDTH, MODULUS = 60, 139968
ALU = (
    "GGCCGGGCGCGGTGGCTCACGCCTGTAATCCCAGCACTTTGGGAGGCCGAGGCGGGCGGATCACCTGAGGTC"
    "AGGAGTTCGAGACCAGCCTGGCCAACATGGTGAAACCCCGTCTCTACTAAAAATACAAAAATTAGCCGGGCG"
    "TGGTGGCGCGCGCCTGTAATCCCAGCTACTCGGGAGGCTGAGGCAGGAGAATCGCTTGAACCCGGGAGGCGG"
    "AGGTTGCAGTGAGCCGAGATCGCGCCACTGCACTCCAGCCTGGGCGACAGAGCGAGACTCCGTCTCAAAAA"
)
IUB = "acgtBDHKMNRSVWY", [0.27, 0.12, 0.12, 0.27, *[0.02] * 11]
HUMAN = "acgt", [0.3029549426680, 0.1979883004921, 0.1975473066391, 0.3015094502008]


def random_shares(state=42):
    while True:
        state = (state * 3877 + 29573) % MODULUS
        yield state / MODULUS


def drawn(shares, letters, chances):
    running = list(accumulate(chances))
    return (letters[bisect(running, share)] for share in shares)


def write(header, letters, count):
    print(header)
    letters = islice(letters, count)
    while line := "".join(islice(letters, WIDTH)):
        print(line)


def main(size):
    shares = random_shares()
    write(">ONE Homo sapiens alu", cycle(ALU), 2 * size)
    write(">TWO IUB ambiguity codes", drawn(shares, *IUB), 3 * size)
    write(">THREE Homo sapiens frequency", drawn(shares, *HUMAN), 5 * size)


if __name__ == "__main__":
    main(int(sys.argv[1]))
