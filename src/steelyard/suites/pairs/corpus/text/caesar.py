ALPHABET = "abcdefghijklmnopqrstuvwxyz"


def caesar(text, shift):
    if abs(shift) > 26:
        raise ValueError("shift out of range")
    result = ""
    for char in text:
        index = ALPHABET.find(char)
        result += char if index < 0 else ALPHABET[(index + shift + 26) % 26]
    return result
