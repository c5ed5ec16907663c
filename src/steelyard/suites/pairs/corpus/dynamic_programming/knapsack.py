def knapsack(items, capacity):
    if capacity < 0 or capacity > 1000:
        raise ValueError("capacity out of range")
    best = [0] * (capacity + 1)
    for item in items:
        if len(item) != 2 or min(item) < 1 or max(item) > 1_000_000:
            raise ValueError("not an item")
        weight, value = item
        for room in range(capacity, weight - 1, -1):
            best[room] = max(best[room], best[room - weight] + value)
    return best[capacity]
