function nested(text) {
  const expected = [];
  for (const char of text) {
    if ("([{".includes(char)) expected.push(")]}"["([{".indexOf(char)]);
    else if (")]}".includes(char) && expected.pop() !== char) return false;
  }
  return expected.length === 0;
}
