function root(n) {
  if (n < 0) {
    throw new RangeError("n must not be negative");
  }
  return Math.floor(Math.sqrt(n));
}
