import re


def binary(digits):
    if not re.fullmatch("[01]{1,31}", digits):
        raise ValueError("digits must be 1 to 31 binary digits")
    return int(digits, 2)
