def distinct(numbers):
    return list(dict.fromkeys(numbers))
