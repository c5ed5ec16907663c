function fewestCoins(coins, amount) {
  if (amount < 0 || amount > 10_000) {
    throw new RangeError("out of range");
  }
  const fewest = [0];
  for (let total = 1; total <= amount; total++) {
    fewest.push(Infinity);
    for (const coin of coins) {
      if (0 < coin && coin <= total) {
        fewest[total] = Math.min(fewest[total], fewest[total - coin] + 1);
      }
    }
  }
  return fewest[amount] === Infinity ? -1 : fewest[amount];
}
