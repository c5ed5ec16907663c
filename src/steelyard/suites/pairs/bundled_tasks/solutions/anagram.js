function anagram(a, b) {
  const key = (text) => [...text.toLowerCase().replaceAll(" ", "")].sort().join("");
  return key(a) === key(b);
}
