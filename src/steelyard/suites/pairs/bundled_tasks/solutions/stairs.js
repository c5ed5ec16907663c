function stairs(n) {
  let [ways, following] = [1, 1];
  for (let i = 0; i < n; i++) [ways, following] = [following, ways + following];
  return ways;
}
