function wildcard(pattern, text) {
  const [symbols, chars] = [[...pattern], [...text]];
  if (symbols.length + chars.length > 200) {
    throw new RangeError("too long");
  }
  const known = new Map();

  function fits(i, j) {
    if (i === symbols.length) {
      return j === chars.length;
    }
    const key = `${i},${j}`;
    if (!known.has(key)) {
      const more = j < chars.length;
      if (symbols[i] === "*") {
        known.set(key, fits(i + 1, j) || (more && fits(i, j + 1)));
      } else {
        known.set(key, more && ["?", chars[j]].includes(symbols[i]) && fits(i + 1, j + 1));
      }
    }
    return known.get(key);
  }

  return fits(0, 0);
}
