const OPENING = "([{";
const CLOSING = ")]}";

function balanced(text) {
  const expected = [];
  for (const char of text) {
    if (OPENING.includes(char)) {
      expected.push(CLOSING[OPENING.indexOf(char)]);
    } else if (CLOSING.includes(char) && expected.pop() !== char) {
      return false;
    }
  }
  return expected.length === 0;
}
