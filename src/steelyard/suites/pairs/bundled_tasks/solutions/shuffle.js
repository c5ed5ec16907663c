function shuffle(cards) {
  const half = Math.ceil(cards.length / 2);
  return cards.map((_, i) => cards[Math.floor(i / 2) + half * (i % 2)]);
}
