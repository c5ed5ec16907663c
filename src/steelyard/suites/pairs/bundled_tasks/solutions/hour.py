def hour(start, shift):
    return (start + shift) % 24
