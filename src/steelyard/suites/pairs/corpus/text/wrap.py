def wrap(text, width):
    if width < 1 or not text.isascii():
        raise ValueError("needs a positive width and ASCII text")
    lines = []
    for word in text.split(" "):
        if word == "":
            continue
        if lines and len(lines[-1]) + 1 + len(word) <= width:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines
