def wildcard(pattern, text):
    symbols, chars = list(pattern), list(text)
    if len(symbols) + len(chars) > 200:
        raise ValueError("too long")
    known = {}

    def fits(i, j):
        if i == len(symbols):
            return j == len(chars)
        key = (i, j)
        if key not in known:
            more = j < len(chars)
            if symbols[i] == "*":
                known[key] = fits(i + 1, j) or (more and fits(i, j + 1))
            else:
                known[key] = more and symbols[i] in ("?", chars[j]) and fits(i + 1, j + 1)
        return known[key]

    return fits(0, 0)
