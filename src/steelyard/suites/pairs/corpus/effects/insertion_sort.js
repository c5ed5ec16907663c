function insertionSort(numbers) {
  if (Math.max(0, ...numbers.map(Math.abs)) > 1_000_000) {
    throw new RangeError("out of range");
  }
  let swaps = 0;
  for (let end = 1; end < numbers.length; end++) {
    let i = end;
    while (i > 0 && numbers[i - 1] > numbers[i]) {
      [numbers[i - 1], numbers[i]] = [numbers[i], numbers[i - 1]];
      swaps += 1;
      i -= 1;
    }
  }
  return swaps;
}
