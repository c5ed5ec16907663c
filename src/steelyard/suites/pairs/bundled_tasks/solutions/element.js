function element(numbers, index) {
  if (index < 0 || index >= numbers.length) {
    throw new RangeError("index is outside the list");
  }
  return numbers[index];
}
