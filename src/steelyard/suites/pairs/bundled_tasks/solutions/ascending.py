def ascending(numbers):
    return numbers == sorted(numbers)
