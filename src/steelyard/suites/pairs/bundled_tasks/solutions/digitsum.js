function digitsum(n) {
  return [...String(Math.abs(n))].reduce((sum, digit) => sum + Number(digit), 0);
}
