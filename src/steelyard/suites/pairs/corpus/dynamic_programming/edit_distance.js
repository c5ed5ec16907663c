function editDistance(source, target) {
  const letters = [...target];
  let previous = [...Array(letters.length + 1).keys()];
  for (const char of source) {
    const current = [previous[0] + 1];
    for (const [j, letter] of letters.entries()) {
      const cost = char === letter ? 0 : 1;
      current.push(Math.min(previous[j] + cost, previous[j + 1] + 1, current[j] + 1));
    }
    previous = current;
  }
  return previous.at(-1);
}
