DIGITS = "0123456789abcdef"


def to_base(n, base):
    if abs(n) > 1_000_000_000 or base < 2 or base > 16:
        raise ValueError("out of range")
    if n < 0:
        return "-" + to_base(-n, base)
    if n < base:
        return DIGITS[n]
    return to_base(n // base, base) + DIGITS[n % base]
