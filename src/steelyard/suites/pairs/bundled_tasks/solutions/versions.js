function versions(a, b) {
  const [xs, ys] = [a, b].map((version) => version.split(".").map(Number));
  for (let i = 0; i < Math.max(xs.length, ys.length); i++) {
    const difference = (xs[i] ?? 0) - (ys[i] ?? 0);
    if (difference !== 0) return Math.sign(difference);
  }
  return 0;
}
