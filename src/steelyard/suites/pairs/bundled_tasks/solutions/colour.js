function colour(code) {
  if (!/^#[0-9a-fA-F]{6}$/.test(code)) {
    throw new RangeError("code must be # and six hexadecimal digits");
  }
  return [1, 3, 5].map((i) => parseInt(code.slice(i, i + 2), 16));
}
