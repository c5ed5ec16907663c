function quotient(a, b) {
  const size = Math.floor((2 * Math.abs(a) + Math.abs(b)) / (2 * Math.abs(b)));
  return a < 0 === b < 0 ? size : -size;
}
