function spaces(text) {
  if (text === null) {
    throw new RangeError("text must be given");
  }
  return text.split(" ").length - 1;
}
