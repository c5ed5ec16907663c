function dice(seed, count) {
  const rolls = [];
  for (let i = 0; i < count; i++) {
    seed = (seed * 75 + 74) % 65537;
    rolls.push((seed % 6) + 1);
  }
  return rolls;
}
