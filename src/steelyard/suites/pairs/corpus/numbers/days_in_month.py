def days_in_month(year, month):
    if year < 1 or year > 9999 or month < 1 or month > 12:
        raise ValueError("no such month")
    if month == 2:
        leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
        return 29 if leap else 28
    return 30 if month in (4, 6, 9, 11) else 31
