const ALPHABET = "abcdefghijklmnopqrstuvwxyz";

function caesar(text, shift) {
  if (Math.abs(shift) > 26) {
    throw new RangeError("shift out of range");
  }
  let result = "";
  for (const char of text) {
    const index = ALPHABET.indexOf(char);
    result += index < 0 ? char : ALPHABET[(index + shift + 26) % 26];
  }
  return result;
}
