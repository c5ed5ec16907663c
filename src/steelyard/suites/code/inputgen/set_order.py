"""Rewrites a reference to walk its sets backwards, to show the outputs that depend on their order.

Running it again would not: the sandbox fixes the hash seed, and integers have none.
"""

import ast
import warnings
from typing import Any

_PRELUDE = """
class _Backwards:
    def __iter__(self):
        return reversed([*super().__iter__()])

    def __repr__(self):
        return f"{{{repr([*self])[1:-1]}}}" if self else "set()"

class _Backwards_frozenset(_Backwards, frozenset): ...

class _Backwards_set(_Backwards, set):
    def pop(self):
        for member in self:
            self.remove(member)
            return member
        return super().pop()

def _backwards(value, kinds={set: _Backwards_set, frozenset: _Backwards_frozenset}):
    return kinds[value.__class__](value) if value.__class__ in kinds else value
"""
_SET_OPERATORS = (ast.BitOr, ast.BitAnd, ast.BitXor, ast.Sub)


def with_sets_reversed(source: str) -> str | None:
    """None if it makes no set. Nothing runs here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        if not any(map(_makes_a_set, ast.walk(tree))):
            return None
        statements = _Reversing().visit(tree).body
        first = [each for each in statements if getattr(each, "module", None) == "__future__"]
        rest = [each for each in statements if each not in first]
        return "\n".join([*map(ast.unparse, first), _PRELUDE, *map(ast.unparse, rest)])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _makes_a_set(node: ast.AST) -> bool:
    match node:
        case ast.Set() | ast.SetComp() | ast.Name(id="set" | "frozenset"):
            return True
        case ast.BinOp(left=ast.Call(func=ast.Attribute(attr="keys" | "items"))):
            return True
    return False


class _Reversing(ast.NodeTransformer):
    """Each set is replaced as it is made, so that whatever walks it later goes backwards."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.pattern):  # it can hold no call
            return node
        self.generic_visit(node)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) != "isinstance":
            node.args = list(map(_as_maker, node.args))
        is_operation = isinstance(node, ast.BinOp) and isinstance(node.op, _SET_OPERATORS)
        if isinstance(node, ast.expr) and (
            is_operation or isinstance(node, ast.Set | ast.SetComp | ast.Call)
        ):
            return ast.Call(ast.Name("_backwards"), [node], [])
        return node


def _as_maker(argument: ast.expr) -> ast.expr:
    """As in `defaultdict(set)`, which makes its sets out of our sight."""
    if isinstance(argument, ast.Name) and argument.id in ("set", "frozenset"):
        return ast.Name(f"_Backwards_{argument.id}")
    return argument
