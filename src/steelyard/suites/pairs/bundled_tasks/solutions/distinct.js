function distinct(numbers) {
  return [...new Set(numbers)];
}
