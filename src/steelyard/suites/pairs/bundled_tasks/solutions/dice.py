def dice(seed, count):
    rolls = []
    for _ in range(count):
        seed = (seed * 75 + 74) % 65537
        rolls.append(seed % 6 + 1)
    return rolls
