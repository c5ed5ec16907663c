import re


def postfix(expression):
    stack = []
    for token in expression.split(" "):
        if re.fullmatch(r"[0-9]{1,6}", token):
            stack.append(int(token))
        elif token in ("+", "-", "*") and len(stack) >= 2:
            right, left = stack.pop(), stack.pop()
            stack.append(apply(token, left, right))
        else:
            raise ValueError("unexpected token")
        if abs(stack[-1]) > 1_000_000:
            raise ValueError("overflow")
    if len(stack) != 1:
        raise ValueError("operands are left over")
    return stack[0]


def apply(operator, left, right):
    if operator == "+":
        return left + right
    return left - right if operator == "-" else left * right
