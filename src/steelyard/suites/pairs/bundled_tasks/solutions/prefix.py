def prefix(names):
    shared = names[0] if names else ""
    while not all(name.startswith(shared) for name in names):
        shared = shared[:-1]
    return shared
