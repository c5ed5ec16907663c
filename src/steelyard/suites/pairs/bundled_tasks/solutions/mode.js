function mode(numbers) {
  const count = (n) => numbers.filter((other) => other === n).length;
  return [...numbers].sort((a, b) => count(b) - count(a) || a - b)[0];
}
