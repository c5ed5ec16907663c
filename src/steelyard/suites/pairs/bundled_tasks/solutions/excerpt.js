function excerpt(text, start, length) {
  if (start < 0 || length < 0 || start + length > text.length) {
    throw new RangeError("start and length must lie within the text");
  }
  return text.slice(start, start + length);
}
