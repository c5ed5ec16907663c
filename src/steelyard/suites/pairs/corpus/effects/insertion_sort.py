def insertion_sort(numbers):
    if max(map(abs, numbers), default=0) > 1_000_000:
        raise ValueError("out of range")
    swaps = 0
    for end in range(1, len(numbers)):
        i = end
        while i > 0 and numbers[i - 1] > numbers[i]:
            numbers[i - 1], numbers[i] = numbers[i], numbers[i - 1]
            swaps += 1
            i -= 1
    return swaps
