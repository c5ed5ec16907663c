def clamp(n, low, high):
    if low > high:
        raise ValueError("low must not exceed high")
    return min(max(n, low), high)
