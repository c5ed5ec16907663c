def duplicates(words):
    seen = set()
    repeated = []
    for word in words:
        if word in seen and word not in repeated:
            repeated.append(word)
        seen.add(word)
    return repeated
