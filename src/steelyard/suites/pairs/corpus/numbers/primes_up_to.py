def primes_up_to(limit):
    if limit < 0 or limit > 10_000:
        raise ValueError("out of range")
    composite = [False] * (limit + 1)
    primes = []
    for n in range(2, limit + 1):
        if not composite[n]:
            primes.append(n)
            # Smaller multiples have a smaller factor.
            for multiple in range(n * n, limit + 1, n):
                composite[multiple] = True
    return primes
