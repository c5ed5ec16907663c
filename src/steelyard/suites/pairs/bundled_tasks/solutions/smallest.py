def smallest(numbers, rank):
    if not 1 <= rank <= len(numbers):
        raise ValueError("rank must be from 1 to the length of the list")
    return sorted(numbers)[rank - 1]
