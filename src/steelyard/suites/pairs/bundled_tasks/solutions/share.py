def share(total, people):
    if total < 0:
        raise ValueError("total must not be negative")
    if people < 1:
        raise ValueError("people must be at least 1")
    return total // people
