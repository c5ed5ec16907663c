function knapsack(items, capacity) {
  if (capacity < 0 || capacity > 1000) {
    throw new RangeError("capacity out of range");
  }
  const best = new Array(capacity + 1).fill(0);
  for (const item of items) {
    if (item.length !== 2 || Math.min(...item) < 1 || Math.max(...item) > 1_000_000) {
      throw new RangeError("not an item");
    }
    const [weight, value] = item;
    for (let room = capacity; room >= weight; room--) {
      best[room] = Math.max(best[room], best[room - weight] + value);
    }
  }
  return best[capacity];
}
