def portion(total, people):
    if people == 0:
        raise ValueError("people must not be 0")
    return total // people
