def midpoint(low, high):
    if low > high:
        raise ValueError("low must not exceed high")
    return (low + high) // 2
