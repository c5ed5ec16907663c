function gcd(a, b) {
  if (Math.max(Math.abs(a), Math.abs(b)) > 1_000_000_000) {
    throw new RangeError("out of range");
  }
  while (b !== 0) {
    [a, b] = [b, a % b];
  }
  return Math.abs(a);
}
