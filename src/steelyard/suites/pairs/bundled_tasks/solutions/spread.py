def spread(numbers):
    if not numbers:
        raise ValueError("numbers must not be empty")
    return max(numbers) - min(numbers)
