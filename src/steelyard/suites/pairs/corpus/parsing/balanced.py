OPENING = "([{"
CLOSING = ")]}"


def balanced(text):
    expected = []
    for char in text:
        if char in OPENING:
            expected.append(CLOSING[OPENING.index(char)])
        elif char in CLOSING and (not expected or expected.pop() != char):
            return False
    return not expected
