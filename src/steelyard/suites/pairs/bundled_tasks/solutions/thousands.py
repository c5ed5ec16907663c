def thousands(n):
    return f"{n:,}"
