function discount(cents, percent) {
  if (cents < 0) {
    throw new RangeError("cents must not be negative");
  }
  if (percent < 0 || percent > 100) {
    throw new RangeError("percent must be from 0 to 100");
  }
  return Math.floor((cents * (100 - percent)) / 100);
}
