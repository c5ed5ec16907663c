function plus(a, b) {
  if (a + b < -(2 ** 31) || a + b >= 2 ** 31) {
    throw new RangeError("the sum of a and b overflows");
  }
  return a + b;
}
