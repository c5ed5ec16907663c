function evens(numbers) {
  return numbers.filter((n) => n % 2 === 0);
}
