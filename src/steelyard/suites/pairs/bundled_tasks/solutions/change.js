function change(coins, amount) {
  const fewest = [0];
  for (let total = 1; total <= amount; total++) {
    const usable = coins.filter((coin) => coin <= total);
    fewest.push(Math.min(...usable.map((coin) => fewest[total - coin] + 1)));
  }
  return fewest[amount] === Infinity ? -1 : fewest[amount];
}
