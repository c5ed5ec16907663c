def remaining(deadline, now):
    return max(0, deadline - now)
