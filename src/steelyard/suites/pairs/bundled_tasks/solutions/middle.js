function middle(a, b, c) {
  return [a, b, c].sort((x, y) => x - y)[1];
}
