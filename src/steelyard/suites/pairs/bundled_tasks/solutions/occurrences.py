def occurrences(text, part):
    return sum(text.startswith(part, i) for i in range(len(text)))
