import re

MODULUS = 1000


def calculate(expression):
    tokens = re.findall(r"[0-9]{1,3}|[^ ]", expression)
    if len(tokens) > 100:
        raise ValueError("too long")
    value = total(tokens)
    if tokens:
        raise ValueError("unexpected token")
    return value


def total(tokens):
    value = product(tokens)
    while tokens and tokens[0] == "+":
        tokens.pop(0)
        value = (value + product(tokens)) % MODULUS
    return value


def product(tokens):
    value = atom(tokens)
    while tokens and tokens[0] == "*":
        tokens.pop(0)
        value = (value * atom(tokens)) % MODULUS
    return value


def atom(tokens):
    token = tokens.pop(0) if tokens else ""
    if re.match(r"[0-9]", token):
        return int(token)
    if token != "(":
        raise ValueError("expected a number")
    value = total(tokens)
    if not tokens or tokens.pop(0) != ")":
        raise ValueError("expected a closing bracket")
    return value
