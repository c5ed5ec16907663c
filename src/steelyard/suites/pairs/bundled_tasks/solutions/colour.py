import re


def colour(code):
    if not re.fullmatch("#[0-9a-fA-F]{6}", code):
        raise ValueError("code must be # and six hexadecimal digits")
    return list(bytes.fromhex(code[1:]))
