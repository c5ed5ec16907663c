function misses(requests) {
  return new Set(requests).size;
}
