def lower_bound(numbers, target):
    if max(map(abs, [target, *numbers])) > 1_000_000:
        raise ValueError("out of range")
    low, high = 0, len(numbers)
    while low < high:
        middle = (low + high) // 2
        if numbers[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low
