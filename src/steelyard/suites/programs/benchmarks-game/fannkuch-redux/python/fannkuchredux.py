"""Counts pancake flips for every permutation."""

import sys


def permutations(order, length):
    if length == 1:
        yield order[:]
        return
    for _ in range(length):
        yield from permutations(order, length - 1)
        order.insert(length - 1, order.pop(0))


def flips(pile):
    count = 0
    while top := pile[0]:
        pile[: top + 1] = pile[top::-1]
        count += 1
    return count


def main(size):
    checksum = most = 0
    for position, count in enumerate(map(flips, permutations(list(range(size)), size))):
        checksum += -count if position % 2 else count
        most = max(most, count)
    print(f"{checksum}\nPfannkuchen({size}) = {most}")


if __name__ == "__main__":
    main(int(sys.argv[1]))
