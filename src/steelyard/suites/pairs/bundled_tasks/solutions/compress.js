function compress(text) {
  return text.replace(/(.)\1*/g, (run, char) => char + run.length);
}
