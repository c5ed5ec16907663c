function fizzbuzz(n) {
  if (n < 1 || n > 1_000_000) {
    throw new RangeError("out of range");
  }
  if (n % 15 === 0) {
    return "FizzBuzz";
  }
  if (n % 3 === 0) {
    return "Fizz";
  }
  if (n % 5 === 0) {
    return "Buzz";
  }
  return String(n);
}
