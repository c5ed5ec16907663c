"""The module-level names that a statement reads, binds and changes."""

import ast
import re
from collections.abc import Iterable
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEADING_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")


class Names(NamedTuple):
    reads: set[str]
    reads_on_load: set[str]
    """Those that must be there before the statement runs."""
    binds: set[str]
    changes: set[str]
    """Those whose value it may alter, when it runs or when what it defines is called."""
    calls: set[str]


class _Scope:
    def __init__(self, parent: "_Scope | None", *, deferred: bool = False, hides: bool = True):
        self.parent, self.deferred, self.hides = parent, deferred, hides
        self.names = Names(set(), set(), set(), set(), set())
        self.declared: set[str] = set()
        """As global or nonlocal."""

    def close(self) -> None:
        assert self.parent
        inner, outer = self.names, self.parent.names
        local = inner.binds - self.declared if self.hides else set()
        outer.reads.update(inner.reads - local)
        outer.calls.update(inner.calls - local)
        outer.changes.update(inner.changes - local, self.declared)
        if not self.deferred:
            outer.reads_on_load.update(inner.reads_on_load - local)


def names_in(statements: Iterable[ast.AST]) -> Names:
    scopes = [_Scope(None)]
    # A stack, since an expression can be nested deeper than Python may recurse.
    waiting: list[tuple[list[ast.AST], _Scope]] = [([*statements], scopes[0])]
    while waiting:
        nodes, scope = waiting.pop()
        while nodes:
            node = nodes.pop()
            if type(node) is ast.Name:
                _note_name(node, scope.names)
            elif isinstance(node, _FUNCTIONS):
                scopes.append(inner := _Scope(scope, deferred=True))
                nodes += _header(node, scope, inner)
                waiting.append(
                    ([*node.body] if isinstance(node.body, list) else [node.body], inner)
                )
            elif isinstance(node, (*_COMPREHENSIONS, ast.ClassDef)):
                if isinstance(node, ast.ClassDef):
                    scope.names.binds.add(node.name)
                else:
                    nodes.append(node.generators[0].iter)
                scopes.append(inner := _Scope(scope, hides=not isinstance(node, ast.ClassDef)))
                waiting.append((_inner_parts(node), inner))
            elif type(node) is not ast.Constant:
                _note(node, scope)
                nodes += ast.iter_child_nodes(node)
    for scope in reversed(scopes[1:]):
        scope.close()
    return scopes[0].names


def _note_name(node: ast.Name, names: Names) -> None:
    if type(node.ctx) is ast.Store:
        names.binds.add(node.id)
    else:
        names.reads.add(node.id)
        names.reads_on_load.add(node.id)


def _header(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, outer: _Scope, inner: _Scope
) -> list[ast.AST]:
    """Binds the function and its parameters, and returns what is evaluated outside it."""
    given = node.args
    parameters = [*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg]
    inner.names.binds.update(each.arg for each in parameters if each)
    parts = [*given.defaults, *given.kw_defaults]
    annotations = [each.annotation for each in parameters if each]
    if not isinstance(node, ast.Lambda):
        outer.names.binds.add(node.name)
        parts += node.decorator_list
        annotations.append(node.returns)
    for annotation in filter(None, annotations):
        _note_quoted(annotation, outer.names)
    return [part for part in (*parts, *annotations) if part]


def _note_quoted(annotation: ast.expr, names: Names) -> None:
    for node in ast.walk(annotation):
        if type(node) is ast.Constant and isinstance(node.value, str):
            names.reads.update(_LEADING_NAME.findall(node.value))


def _inner_parts(node: ast.AST) -> list[ast.AST]:
    parts = list(ast.iter_child_nodes(node))
    if isinstance(node, _COMPREHENSIONS):
        first = node.generators[0]
        parts.remove(first)
        parts += [first.target, *first.ifs]
    return parts


def _note(node: ast.AST, scope: _Scope) -> None:
    names = scope.names
    if isinstance(node, ast.Call):
        names.calls.update(_root(node.func))
    elif isinstance(node, ast.Attribute | ast.Subscript):
        if type(node.ctx) is not ast.Load:
            names.changes.update(_root(node))
    elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        # A call whose result is dropped is made for its effect, on its object or an argument.
        if not (isinstance(call.func, ast.Name) and call.func.id in ("print", "pprint", "help")):
            owner = [] if isinstance(call.func, ast.Name) else [call.func]
            for part in (*owner, *call.args):
                names.changes.update(() if isinstance(part, ast.Call) else _root(part))
    elif isinstance(node, ast.AugAssign):
        names.reads.update(_root(node.target))
    elif isinstance(node, ast.AnnAssign):
        _note_quoted(node.annotation, names)
    elif isinstance(node, ast.ExceptHandler | ast.MatchAs | ast.MatchStar) and node.name:
        names.binds.add(node.name)
    elif isinstance(node, ast.alias):
        names.binds.add(node.asname or node.name.partition(".")[0])
    elif isinstance(node, ast.Global):
        scope.declared.update(node.names)
    elif isinstance(node, ast.Nonlocal):
        scope.declared.update(node.names)
        names.reads.update(node.names)


def _root(node: ast.AST) -> tuple[str, ...]:
    """The `a` of `a.b[c]`, `a().b` and `a`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return (node.id,) if isinstance(node, ast.Name) else ()
