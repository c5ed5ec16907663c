import math


def fewest_coins(coins, amount):
    if amount < 0 or amount > 10_000:
        raise ValueError("out of range")
    fewest = [0]
    for total in range(1, amount + 1):
        fewest.append(math.inf)
        for coin in coins:
            if 0 < coin <= total:
                fewest[total] = min(fewest[total], fewest[total - coin] + 1)
    return -1 if fewest[amount] == math.inf else fewest[amount]
