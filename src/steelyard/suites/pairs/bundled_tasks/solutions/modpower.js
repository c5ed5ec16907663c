function modpower(x, exponent, modulus) {
  let result = 1 % modulus;
  let square = x % modulus;
  for (let rest = exponent; rest > 0; rest >>= 1) {
    if (rest & 1) result = (result * square) % modulus;
    square = (square * square) % modulus;
  }
  return result;
}
