const DIGITS = "0123456789abcdef";

function toBase(n, base) {
  if (Math.abs(n) > 1_000_000_000 || base < 2 || base > 16) {
    throw new RangeError("out of range");
  }
  if (n < 0) {
    return "-" + toBase(-n, base);
  }
  if (n < base) {
    return DIGITS[n];
  }
  return toBase(Math.floor(n / base), base) + DIGITS[n % base];
}
