function lowerBound(numbers, target) {
  if (Math.max(...[target, ...numbers].map(Math.abs)) > 1_000_000) {
    throw new RangeError("out of range");
  }
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (numbers[middle] < target) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}
