function postfix(expression) {
  const stack = [];
  for (const token of expression.split(" ")) {
    if (/^[0-9]{1,6}$/.test(token)) {
      stack.push(Number(token));
    } else if (["+", "-", "*"].includes(token) && stack.length >= 2) {
      const [right, left] = [stack.pop(), stack.pop()];
      stack.push(apply(token, left, right));
    } else {
      throw new SyntaxError("unexpected token");
    }
    if (Math.abs(stack.at(-1)) > 1_000_000) {
      throw new RangeError("overflow");
    }
  }
  if (stack.length !== 1) {
    throw new SyntaxError("operands are left over");
  }
  return stack[0];
}

function apply(operator, left, right) {
  if (operator === "+") {
    return left + right;
  }
  return operator === "-" ? left - right : left * right;
}
