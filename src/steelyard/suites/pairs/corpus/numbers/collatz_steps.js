function collatzSteps(n) {
  if (n < 1 || n > 1_000_000) {
    throw new RangeError("out of range");
  }
  let steps = 0;
  while (n !== 1) {
    n = n % 2 === 0 ? n / 2 : 3 * n + 1;
    steps += 1;
  }
  return steps;
}
