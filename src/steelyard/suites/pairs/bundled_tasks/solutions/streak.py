def streak(numbers):
    longest = run = 0
    for i, n in enumerate(numbers):
        run = run + 1 if i > 0 and n > numbers[i - 1] else 1
        longest = max(longest, run)
    return longest
