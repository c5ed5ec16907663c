function splitCsv(line) {
  const fields = [""];
  let quoted = false;
  let previous = "";
  for (const char of line) {
    if (char === '"') {
      if (!quoted && previous === '"') {
        fields[fields.length - 1] += char;
      }
      quoted = !quoted;
    } else if (char === "," && !quoted) {
      fields.push("");
    } else {
      fields[fields.length - 1] += char;
    }
    previous = char;
  }
  if (quoted) {
    throw new SyntaxError("a quote is not closed");
  }
  return fields;
}
