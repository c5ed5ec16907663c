function smallest(numbers, rank) {
  if (rank < 1 || rank > numbers.length) {
    throw new RangeError("rank must be from 1 to the length of the list");
  }
  return [...numbers].sort((a, b) => a - b)[rank - 1];
}
