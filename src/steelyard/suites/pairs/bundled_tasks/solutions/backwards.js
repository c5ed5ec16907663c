function backwards(text) {
  return [...text].reverse().join("");
}
