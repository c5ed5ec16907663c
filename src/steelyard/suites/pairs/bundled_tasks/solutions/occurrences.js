function occurrences(text, part) {
  let count = 0;
  for (let i = 0; i < text.length; i++) {
    if (text.startsWith(part, i)) count++;
  }
  return count;
}
