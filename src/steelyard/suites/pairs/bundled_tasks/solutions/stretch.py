def stretch(numbers):
    best, ending = numbers[0], 0
    for n in numbers:
        ending = max(ending, 0) + n
        best = max(best, ending)
    return best
