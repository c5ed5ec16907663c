function midpoint(low, high) {
  if (low > high) {
    throw new RangeError("low must not exceed high");
  }
  return Math.floor((low + high) / 2);
}
