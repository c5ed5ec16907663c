const known = new Map([[0, 0], [1, 1]]);

function fibonacci(n) {
  if (n < 0 || n > 70) {
    throw new RangeError("out of range");
  }
  if (!known.has(n)) {
    known.set(n, fibonacci(n - 1) + fibonacci(n - 2));
  }
  return known.get(n);
}
