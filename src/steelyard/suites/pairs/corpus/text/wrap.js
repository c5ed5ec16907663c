function wrap(text, width) {
  if (width < 1 || /[^\x00-\x7f]/.test(text)) {
    throw new RangeError("needs a positive width and ASCII text");
  }
  const lines = [];
  for (const word of text.split(" ")) {
    if (word === "") {
      continue;
    }
    if (lines.length > 0 && lines.at(-1).length + 1 + word.length <= width) {
      lines[lines.length - 1] += " " + word;
    } else {
      lines.push(word);
    }
  }
  return lines;
}
