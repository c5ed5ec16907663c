def share(total, people):
    if total < 0 or people < 1:
        raise ValueError("total or people is too small")
    return total // people
