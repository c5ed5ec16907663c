import re


def rotate(text, shift):
    def move(found):
        first = ord("a" if found[0].islower() else "A")
        return chr(first + (ord(found[0]) - first + shift) % 26)

    return re.sub("[A-Za-z]", move, text)
