function triangle(a, b, c) {
  if (a >= b + c || b >= a + c || c >= a + b) {
    throw new RangeError("a, b and c must form a triangle");
  }
  return new Set([a, b, c]).size;
}
