function cycle(numbers, steps) {
  const cut = -steps % (numbers.length || 1);
  return [...numbers.slice(cut), ...numbers.slice(0, cut)];
}
