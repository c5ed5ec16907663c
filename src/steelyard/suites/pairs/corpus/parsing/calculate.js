const MODULUS = 1000;

function calculate(expression) {
  const tokens = expression.match(/[0-9]{1,3}|[^ ]/gu) ?? [];
  if (tokens.length > 100) {
    throw new RangeError("too long");
  }
  const value = total(tokens);
  if (tokens.length > 0) {
    throw new SyntaxError("unexpected token");
  }
  return value;
}

function total(tokens) {
  let value = product(tokens);
  while (tokens[0] === "+") {
    tokens.shift();
    value = (value + product(tokens)) % MODULUS;
  }
  return value;
}

function product(tokens) {
  let value = atom(tokens);
  while (tokens[0] === "*") {
    tokens.shift();
    value = (value * atom(tokens)) % MODULUS;
  }
  return value;
}

function atom(tokens) {
  const token = tokens.length > 0 ? tokens.shift() : "";
  if (/^[0-9]/.test(token)) {
    return Number(token);
  }
  if (token !== "(") {
    throw new SyntaxError("expected a number");
  }
  const value = total(tokens);
  if (tokens.shift() !== ")") {
    throw new SyntaxError("expected a closing bracket");
  }
  return value;
}
