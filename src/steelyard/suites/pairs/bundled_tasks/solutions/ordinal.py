DAYS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]


def ordinal(month, day):
    if not 1 <= month <= 12:
        raise ValueError("month must be from 1 to 12")
    if not 1 <= day <= DAYS[month - 1]:
        raise ValueError("day is not in the month")
    return sum(DAYS[: month - 1]) + day
