from itertools import groupby


def compress(text):
    return "".join(f"{char}{len(list(run))}" for char, run in groupby(text))
