def edit_distance(source, target):
    letters = list(target)
    previous = list(range(len(letters) + 1))
    for char in source:
        current = [previous[0] + 1]
        for j, letter in enumerate(letters):
            cost = 0 if char == letter else 1
            current.append(min(previous[j] + cost, previous[j + 1] + 1, current[j] + 1))
        previous = current
    return previous[-1]
