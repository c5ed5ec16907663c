function clamp(n, low, high) {
  if (low > high) {
    throw new RangeError("low must not exceed high");
  }
  return Math.min(Math.max(n, low), high);
}
