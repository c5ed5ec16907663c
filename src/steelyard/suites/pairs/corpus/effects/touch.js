function touch(recent, keys, capacity) {
  if (capacity < 1) {
    throw new RangeError("capacity must be positive");
  }
  const evicted = [];
  for (const key of keys) {
    if (recent.includes(key)) {
      recent.splice(recent.indexOf(key), 1);
    }
    recent.push(key);
    while (recent.length > capacity) {
      evicted.push(recent.shift());
    }
  }
  return evicted;
}
