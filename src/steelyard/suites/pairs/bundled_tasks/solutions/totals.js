function totals(numbers) {
  let total = 0;
  return numbers.map((n) => (total += n));
}
