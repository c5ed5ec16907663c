function ascending(numbers) {
  return numbers.every((n, i) => i === 0 || numbers[i - 1] <= n);
}
