def cycle(numbers, steps):
    cut = -steps % len(numbers) if numbers else 0
    return numbers[cut:] + numbers[:cut]
