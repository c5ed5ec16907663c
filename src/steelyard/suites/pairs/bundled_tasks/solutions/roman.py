VALUES = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1]
SYMBOLS = ["M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"]


def roman(n):
    text = ""
    for value, symbol in zip(VALUES, SYMBOLS, strict=True):
        count, n = divmod(n, value)
        text += symbol * count
    return text
