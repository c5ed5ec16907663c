function mostCommonWord(text) {
  const counts = new Map();
  let best = "";
  for (const word of text.match(/[a-z]+/g) ?? []) {
    counts.set(word, (counts.get(word) ?? 0) + 1);
    if (counts.get(word) > (counts.get(best) ?? 0)) {
      best = word;
    }
  }
  return best;
}
