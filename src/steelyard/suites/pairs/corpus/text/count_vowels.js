function countVowels(text) {
  let count = 0;
  for (const char of text) {
    if ("aeiouAEIOU".includes(char)) {
      count += 1;
    }
  }
  return count;
}
