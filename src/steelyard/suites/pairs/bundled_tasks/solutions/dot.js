function dot(a, b) {
  if (a.length !== b.length) {
    throw new RangeError("a and b must have the same length");
  }
  return a.reduce((sum, x, i) => sum + x * b[i], 0);
}
