function duplicates(words) {
  const seen = new Set();
  const repeated = [];
  for (const word of words) {
    if (seen.has(word) && !repeated.includes(word)) {
      repeated.push(word);
    }
    seen.add(word);
  }
  return repeated;
}
