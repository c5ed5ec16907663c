def nested(text):
    expected = []
    for char in text:
        if char in "([{":
            expected.append(")]}"["([{".index(char)])
        elif char in ")]}" and (not expected or expected.pop() != char):
            return False
    return not expected
