import re


def port(text):
    if not re.fullmatch("[0-9]{1,5}", text) or not 1 <= int(text) <= 65535:
        raise ValueError("text must be a number from 1 to 65535")
    return int(text)
