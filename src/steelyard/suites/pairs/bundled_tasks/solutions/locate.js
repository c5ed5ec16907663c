function locate(numbers, target) {
  if (numbers.some((n, i) => i > 0 && n <= numbers[i - 1])) {
    throw new RangeError("numbers must be strictly increasing");
  }
  return numbers.indexOf(target);
}
