def spaces(text):
    if text is None:
        raise ValueError("text must be given")
    return text.count(" ")
