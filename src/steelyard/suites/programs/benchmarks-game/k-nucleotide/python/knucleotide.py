"""Counts the k-mers of a DNA sequence in a hash table."""

import sys
from collections import Counter
from itertools import dropwhile, islice, takewhile

KMERS = "GGT", "GGTA", "GGTATT", "GGTATTTTAATT", "GGTATTTTAATTTATAGT"


def third_sequence(lines):
    after_header = islice(dropwhile(lambda line: not line.startswith(">THREE"), lines), 1, None)
    return "".join(map(str.strip, takewhile(lambda line: line[0] != ">", after_header))).upper()


def counted(sequence, k):
    return Counter(sequence[start : start + k] for start in range(len(sequence) - k + 1))


def main():
    sequence = third_sequence(sys.stdin)
    for k in 1, 2:
        counts = counted(sequence, k)
        for kmer, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])):
            print(f"{kmer} {100 * count / counts.total():.3f}")
        print()
    for kmer in KMERS:
        print(f"{counted(sequence, len(kmer))[kmer]}\t{kmer}")


if __name__ == "__main__":
    main()
