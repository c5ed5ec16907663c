function factorial(n) {
  if (n < 0 || n > 12) {
    throw new RangeError("n must be from 0 to 12");
  }
  return n === 0 ? 1 : n * factorial(n - 1);
}
