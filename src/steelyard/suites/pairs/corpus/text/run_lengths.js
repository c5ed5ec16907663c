function runLengths(text) {
  const runs = [];
  for (const char of text) {
    if (runs.length > 0 && runs.at(-1)[0] === char) {
      runs.at(-1)[1] += 1;
    } else {
      runs.push([char, 1]);
    }
  }
  return runs;
}
