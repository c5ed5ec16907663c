function spread(numbers) {
  if (numbers.length === 0) {
    throw new RangeError("numbers must not be empty");
  }
  return Math.max(...numbers) - Math.min(...numbers);
}
