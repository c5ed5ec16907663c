"""Rewrites a reference to walk its sets backwards, to show the outputs that depend on their order.

Running it again would not: the sandbox fixes the hash seed, and integers have none.
"""

import ast
import warnings

_TURN = "lambda it: [*it][::-1] if it.__class__.__name__ in ('set', 'frozenset') else it"
_WALK_EVERY_ARGUMENT = {"enumerate", "filter", "map", "zip", "chain", "product"}
_WALK_THE_FIRST = {"combinations", "fromkeys", "permutations", "sorted"}
_WALK_THE_ONLY = {"Counter", "deque", "extend", "iter", "join", "list", "max", "min", "tuple"}


def with_sets_reversed(source: str) -> str | None:
    """None if it makes no set. Nothing runs here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        nodes = list(ast.walk(tree))
        if not any(map(_makes_a_set, nodes)):
            return None
        for node in nodes:
            _turn_what_it_walks(node)
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _makes_a_set(node: ast.AST) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Name(id="set" | "frozenset"):
            return True
        case ast.BinOp(left=ast.Call(func=ast.Attribute(attr="keys" | "items"))):
            return True
    return False


def _turn_what_it_walks(node: ast.AST) -> None:
    match node:
        case ast.For() | ast.comprehension():
            node.iter = _turned(node.iter)
        case ast.Starred(ctx=ast.Load()):
            node.value = _turned(node.value)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name), args=arguments):
            if name in _WALK_EVERY_ARGUMENT:
                arguments[:] = map(_turned, arguments)
            elif name in _WALK_THE_FIRST or (name in _WALK_THE_ONLY and len(arguments) == 1):
                arguments[:1] = map(_turned, arguments[:1])


def _turned(value: ast.expr) -> ast.expr:
    if isinstance(value, ast.Starred):
        return value
    return ast.Call(ast.parse(_TURN, mode="eval").body, [value], [])
