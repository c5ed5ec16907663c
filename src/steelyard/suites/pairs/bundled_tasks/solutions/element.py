def element(numbers, index):
    if not 0 <= index < len(numbers):
        raise ValueError("index is outside the list")
    return numbers[index]
