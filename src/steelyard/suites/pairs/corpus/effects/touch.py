def touch(recent, keys, capacity):
    if capacity < 1:
        raise ValueError("capacity must be positive")
    evicted = []
    for key in keys:
        if key in recent:
            recent.remove(key)
        recent.append(key)
        while len(recent) > capacity:
            evicted.append(recent.pop(0))
    return evicted
