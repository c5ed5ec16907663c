def excerpt(text, start, length):
    if start < 0 or length < 0 or start + length > len(text):
        raise ValueError("start and length must lie within the text")
    return text[start : start + length]
