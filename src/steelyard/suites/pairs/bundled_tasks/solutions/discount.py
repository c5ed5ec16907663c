def discount(cents, percent):
    if cents < 0:
        raise ValueError("cents must not be negative")
    if not 0 <= percent <= 100:
        raise ValueError("percent must be from 0 to 100")
    return cents * (100 - percent) // 100
