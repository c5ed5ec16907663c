import re


def most_common_word(text):
    counts = {}
    best = ""
    for word in re.findall(r"[a-z]+", text):
        counts[word] = counts.get(word, 0) + 1
        if counts[word] > counts.get(best, 0):
            best = word
    return best
