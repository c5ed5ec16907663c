const VALUES = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
const SYMBOLS = ["M", "CM", "D", "CD", "C", "XC", "L", "XL", "X", "IX", "V", "IV", "I"];

function roman(n) {
  let text = "";
  for (const [i, value] of VALUES.entries()) {
    text += SYMBOLS[i].repeat(Math.floor(n / value));
    n %= value;
  }
  return text;
}
