import re


def minutes(clock):
    if not re.fullmatch("([01][0-9]|2[0-3]):[0-5][0-9]", clock):
        raise ValueError("clock must be a time from 00:00 to 23:59")
    return int(clock[:2]) * 60 + int(clock[3:])
