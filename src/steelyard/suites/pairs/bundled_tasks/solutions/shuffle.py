def shuffle(cards):
    half = (len(cards) + 1) // 2
    return [cards[i // 2 + half * (i % 2)] for i in range(len(cards))]
