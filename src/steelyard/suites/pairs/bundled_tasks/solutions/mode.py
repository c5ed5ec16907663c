def mode(numbers):
    return max(sorted(numbers), key=numbers.count)
