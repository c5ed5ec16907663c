function profit(prices) {
  return Math.max(0, ...prices.map((price, i) => price - Math.min(...prices.slice(0, i + 1))));
}
