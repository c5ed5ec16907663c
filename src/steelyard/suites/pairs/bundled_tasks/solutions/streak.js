function streak(numbers) {
  let [longest, run] = [0, 0];
  for (const [i, n] of numbers.entries()) {
    run = i > 0 && n > numbers[i - 1] ? run + 1 : 1;
    longest = Math.max(longest, run);
  }
  return longest;
}
