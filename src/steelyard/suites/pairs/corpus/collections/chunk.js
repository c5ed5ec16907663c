function chunk(words, size) {
  if (size < 1) {
    throw new RangeError("size must be positive");
  }
  const chunks = [];
  for (let start = 0; start < words.length; start += size) {
    chunks.push(words.slice(start, start + size));
  }
  return chunks;
}
