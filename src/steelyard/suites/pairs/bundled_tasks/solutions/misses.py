def misses(requests):
    return len(set(requests))
