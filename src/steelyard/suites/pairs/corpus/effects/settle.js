function settle(balance, changes) {
  if (balance < 0 || Math.max(...[balance, ...changes].map(Math.abs)) > 1_000_000) {
    throw new RangeError("out of range");
  }
  for (const change of changes) {
    if (balance + change < 0) {
      console.log(`declined: ${change}`);
    } else {
      balance += change;
    }
  }
  return balance;
}
