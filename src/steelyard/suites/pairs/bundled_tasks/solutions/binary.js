function binary(digits) {
  if (!/^[01]{1,31}$/.test(digits)) {
    throw new RangeError("digits must be 1 to 31 binary digits");
  }
  return parseInt(digits, 2);
}
