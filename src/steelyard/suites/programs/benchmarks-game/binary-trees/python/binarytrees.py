"""Allocates, walks and frees perfect binary trees."""

import sys


def grow(depth):
    # A leaf is a list, as a constant tuple would be shared and never allocated.
    return [grow(depth - 1), grow(depth - 1)] if depth else [None, None]


def count(node):
    left, right = node
    return 1 + count(left) + count(right) if left else 1


def main(size):
    deepest = max(size, 6)
    print(f"stretch tree of depth {deepest + 1}\t check: {count(grow(deepest + 1))}")
    kept = grow(deepest)
    for depth in range(4, deepest + 1, 2):
        trees = 1 << (deepest - depth + 4)
        nodes = sum(count(grow(depth)) for _ in range(trees))
        print(f"{trees}\t trees of depth {depth}\t check: {nodes}")
    print(f"long lived tree of depth {deepest}\t check: {count(kept)}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
