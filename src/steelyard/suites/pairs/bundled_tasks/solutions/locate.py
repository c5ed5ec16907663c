def locate(numbers, target):
    if numbers != sorted(set(numbers)):
        raise ValueError("numbers must be strictly increasing")
    return numbers.index(target) if target in numbers else -1
