"""Writes the reverse complement of each DNA sequence."""

import sys

WIDTH = 60
LETTERS, COMPLEMENTS = b"ACGTUMRWSYKVHDBN", b"TGCAAKYWSRMBDHVN"
TABLE = bytes.maketrans(LETTERS + LETTERS.lower(), COMPLEMENTS * 2)


def write_reversed(sequence):
    letters = sequence.translate(TABLE, b"\n")[::-1]
    lines = (letters[start : start + WIDTH] + b"\n" for start in range(0, len(letters), WIDTH))
    sys.stdout.buffer.writelines(lines)


def main():
    sequence = bytearray()
    for line in sys.stdin.buffer:
        if line.startswith(b">"):
            write_reversed(sequence)
            sequence.clear()
            sys.stdout.buffer.write(line)
        else:
            sequence += line
    write_reversed(sequence)


if __name__ == "__main__":
    main()
