"""Counts and replaces patterns in DNA."""

import re
import sys

VARIANTS = (
    "agggtaaa|tttaccct",
    "[cgt]gggtaaa|tttaccc[acg]",
    "a[act]ggtaaa|tttacc[agt]t",
    "ag[act]gtaaa|tttac[agt]ct",
    "agg[act]taaa|ttta[agt]cct",
    "aggg[acg]aaa|ttt[cgt]ccct",
    "agggt[cgt]aa|tt[acg]accct",
    "agggta[cgt]a|t[acg]taccct",
    "agggtaa[cgt]|[acg]ttaccct",
)
REPLACEMENTS = {
    "tHa[Nt]": "<4>",
    "aND|caN|Ha[DS]|WaS": "<3>",
    "a[NSt]|BY": "<2>",
    "<[^>]*>": "|",
    r"\|[^|][^|]*\|": "-",
}


def main():
    whole = sys.stdin.read()
    replaced = stripped = re.sub(">.*\n|\n", "", whole)
    for pattern in VARIANTS:
        print(pattern, len(re.findall(pattern, stripped)))
    for pattern, replacement in REPLACEMENTS.items():
        replaced = re.sub(pattern, replacement, replaced)
    print("", len(whole), len(stripped), len(replaced), sep="\n")


if __name__ == "__main__":
    main()
