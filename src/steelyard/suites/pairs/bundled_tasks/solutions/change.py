import math


def change(coins, amount):
    fewest = [0]
    for total in range(1, amount + 1):
        options = [fewest[total - coin] + 1 for coin in coins if coin <= total]
        fewest.append(min(options, default=math.inf))
    return -1 if fewest[amount] == math.inf else fewest[amount]
