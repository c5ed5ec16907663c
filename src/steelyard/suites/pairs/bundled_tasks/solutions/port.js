function port(text) {
  if (!/^[0-9]{1,5}$/.test(text) || Number(text) < 1 || Number(text) > 65535) {
    throw new RangeError("text must be a number from 1 to 65535");
  }
  return Number(text);
}
