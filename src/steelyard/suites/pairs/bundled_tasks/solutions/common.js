function common(a, b) {
  return [...new Set(a)].filter((n) => b.includes(n)).sort((x, y) => x - y);
}
