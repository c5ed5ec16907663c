def chunk(words, size):
    if size < 1:
        raise ValueError("size must be positive")
    chunks = []
    for start in range(0, len(words), size):
        chunks.append(words[start : start + size])
    return chunks
