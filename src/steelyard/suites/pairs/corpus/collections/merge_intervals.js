function mergeIntervals(intervals) {
  for (const pair of intervals) {
    if (pair.length !== 2 || !(0 <= pair[0] && pair[0] <= pair[1] && pair[1] <= 1_000_000)) {
      throw new RangeError("not an interval");
    }
  }
  const merged = [];
  for (const [start, end] of [...intervals].sort((a, b) => a[0] - b[0])) {
    if (merged.length > 0 && start <= merged.at(-1)[1]) {
      merged.at(-1)[1] = Math.max(merged.at(-1)[1], end);
    } else {
      merged.push([start, end]);
    }
  }
  return merged;
}
