function stretch(numbers) {
  let [best, ending] = [numbers[0], 0];
  for (const n of numbers) {
    ending = Math.max(ending, 0) + n;
    best = Math.max(best, ending);
  }
  return best;
}
