def profit(prices):
    return max((price - min(prices[: i + 1]) for i, price in enumerate(prices)), default=0)
