function primesUpTo(limit) {
  if (limit < 0 || limit > 10_000) {
    throw new RangeError("out of range");
  }
  const composite = new Array(limit + 1).fill(false);
  const primes = [];
  for (let n = 2; n <= limit; n++) {
    if (!composite[n]) {
      primes.push(n);
      // Smaller multiples have a smaller factor.
      for (let multiple = n * n; multiple <= limit; multiple += n) {
        composite[multiple] = true;
      }
    }
  }
  return primes;
}
