def bits(n):
    return n.bit_count()
