function withdraw(balance, amount) {
  if (amount < 1 || amount > balance) {
    throw new RangeError("amount must be from 1 to balance");
  }
  return balance - amount;
}
