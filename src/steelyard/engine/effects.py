"""What the user's code that has run in this process may have changed.

It reads the script, and the user's functions that this calls in any file, with the values that
their names now have. Nothing runs. What is handed to code that it does not read counts as changed.
"""

import ast
import builtins
import gc
import inspect
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from importlib import reload
from traceback import walk_stack
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from steelyard.engine import notebook
from steelyard.engine.live_values import (
    cells_of,
    holds_only_fixed,
    is_fixed,
    is_ours,
    is_users_namespace,
    users_classes,
)
from steelyard.engine.slicing import FUNCTIONS, statements_of, used_names

_PATHS = (ast.Name, ast.Attribute, ast.Subscript)
_LOOKING = (ast.Compare, ast.BinOp, ast.UnaryOp, ast.FormattedValue, ast.Expr, ast.Assert, ast.If)
_DISPLAYS = (ast.List, ast.Tuple, ast.Dict, ast.keyword)
_LOOKS = (print, len, type, repr, str, isinstance, hasattr, id, dir, reload)
_ITERATES = (list, tuple, set, dict, sorted, enumerate, zip, sum, min, max)
_READS_A_COLLECTION = {*dir(tuple), *dir(frozenset), "get", "items", "keys", "values"}
_UNKNOWN: Any = object()


class _Scope(NamedTuple):
    namespace: dict[str, Any]
    names: dict[str, Any]
    cells: Mapping[str, CellType]


class _Local(NamedTuple):
    """A lambda or an inner function, whose value is not at hand."""

    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: _Scope


_FUNCTIONS = (FunctionType, MethodType, partial, _Local)
_Use = tuple[ast.AST, bool]
"""An expression or statement, and whether its value is only looked at."""


class Effects:
    """`imported` are the modules that a worker imports too, with the same effects."""

    def __init__(self, program: Any, imported: Collection[str]) -> None:
        self.touched: dict[int, Any] = {}
        """What may have been changed in place, by its id."""
        self.assigned: set[tuple[int, str]] = set()
        """The id of a module's globals, a class, a function or a cell, and the name in it."""
        self._program, self._imported = program, {*imported, "__main__"}
        self._waiting: list[tuple[Iterable[ast.AST], _Scope]] = []
        self._entered: set[tuple[Any, ...]] = set()
        self._classes: set[type] = set()
        self._methods = {"__init__", "__post_init__", "__new__", "__enter__"}
        self._mentioned: list[Any] = []
        self._script = vars(sys.modules["__main__"])
        self._add_statements(notebook.statements_run(self._script), self._script)
        self._add_callers()
        while self._waiting:
            while self._waiting:
                self._read(*self._waiting.pop())
            self._add_indirect_calls()

    def _add_statements(self, statements: Iterable[ast.stmt], namespace: dict[str, Any]) -> None:
        self._waiting.append((statements, _Scope(namespace, namespace, {})))

    def _add_callers(self) -> None:
        """No statement of the script need call them, as in a test or in `typer.run(main)`."""
        for frame, _ in walk_stack(inspect.currentframe()):
            if not is_users_namespace(frame.f_globals):
                continue
            if located := notebook.function_source(frame.f_code):
                self._add_body(located.node, _Scope(frame.f_globals, {}, {}), frame.f_locals)
            elif frame.f_code.co_name == "<module>" and frame.f_globals is not self._script:
                self._add_statements(notebook.statements_run(frame.f_globals), frame.f_globals)

    def _add_indirect_calls(self) -> None:
        for kind in self._classes:
            for name in self._methods & vars(kind).keys():
                method = vars(kind)[name]
                self._enter(getattr(method, "__func__", method), [kind], {})
        if "__call__" in self._methods:  # some call is of a variable, so it may be of any of these
            tables = (each for each in self.touched.values() if type(each) in (list, tuple, dict))
            for value in (*self._mentioned, *gc.get_referents(*tables)):
                if isinstance(value, _FUNCTIONS) and value is not self._program:
                    self._enter(value, [], {})

    def _enter(self, callee: Any, arguments: list[Any], named: dict[str, Any]) -> Collection[Any]:
        """Read it, if it is the user's. Gives the places and names of the arguments it binds."""
        if isinstance(callee, FunctionType) and is_users_namespace(callee.__globals__):
            located = notebook.function_source(callee.__code__)
            cells = cells_of(callee)
            held = {name: cell.cell_contents for name, cell in cells.items()}
            callee = located and _Local(located.node, _Scope(callee.__globals__, held, cells))
        if not isinstance(callee, _Local):
            self._enter_wrapped(callee)
            return ()
        header = callee.node.args
        positional = [each.arg for each in (*header.posonlyargs, *header.args)]
        known = {*positional, *(each.arg for each in header.kwonlyargs)} & named.keys()
        given = dict(zip(positional, arguments, strict=False)) | {n: named[n] for n in known}
        around = callee.scope.namespace, *callee.scope.cells.values()
        key = callee.node, *given, *map(_identity, (*around, *given.values()))
        if key not in self._entered:
            self._entered.add(key)
            self._add_body(callee.node, callee.scope, given)
        return {*range(min(len(positional), len(arguments))), *known}

    def _enter_wrapped(self, callee: Any) -> None:
        if isinstance(callee, MethodType):
            self._touch(callee.__self__)
            self._enter(callee.__func__, [], {})
        elif isinstance(callee, partial):
            self._touch(callee)
            self._enter(callee.func, [], {})
        elif wrapped := inspect.getattr_static(callee, "__wrapped__", None):
            self._enter(wrapped, [], {})
        elif isinstance(callee, type):
            self._classes.update(users_classes(callee))
        elif callee is _UNKNOWN or users_classes(type(callee)):
            self._methods.update(("__call__", "forward"))

    def _add_body(self, function: Any, outer: _Scope, given: Mapping[str, Any]) -> None:
        visible = {**vars(builtins), **outer.namespace, **outer.names}
        declared = (n for e in ast.walk(function) if isinstance(e, ast.Global) for n in e.names)
        names = {n: visible[n] for n in (*used_names(function), *declared) if n in visible}
        scope = outer._replace(names=names)
        for node in ast.walk(function):
            if isinstance(node, FUNCTIONS) and node is not function:
                names[node.name] = _Local(node, scope)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names.update(_imported_by(node, outer.namespace))
        names.update(given)
        body = function.body
        self._waiting.append((body if isinstance(body, list) else [body], scope))

    def _read(self, nodes: Iterable[ast.AST], scope: _Scope) -> None:
        waiting: list[_Use] = [(node, False) for node in nodes]
        while waiting:
            waiting += self._parts(*waiting.pop(), scope)

    def _parts(self, node: ast.AST, is_looked_at: bool, scope: _Scope) -> Iterable[_Use]:
        """Note what a node does by itself, and give what else is to be read of it."""
        if isinstance(node, ast.Call):
            return self._call(node, scope)
        if isinstance(node, (*_PATHS, ast.Lambda)):
            return self._use(node, is_looked_at, scope)
        if isinstance(node, FUNCTIONS):
            return [(ast.Call(each, [], []), False) for each in node.decorator_list]
        if isinstance(node, ast.Global):
            self.assigned.update((id(scope.namespace), name) for name in node.names)
        elif isinstance(node, ast.Nonlocal):
            self.assigned.update((id(scope.cells[n]), n) for n in scope.cells.keys() & node.names)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self._import(node)
        elif isinstance(node, ast.AugAssign):
            self._touch(_values(node.target, scope)[-1])
        looped = getattr(node, "iter", None)
        if looped and not holds_only_fixed(_values(looped, scope)[-1]):
            looped = None
        looks = isinstance(node, _LOOKING) or (is_looked_at and isinstance(node, _DISPLAYS))
        return [(each, looks or each is looped) for each in ast.iter_child_nodes(node)]

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        base = getattr(node, "module", None)
        names = {base, *(f"{base}.{each.name}" if base else each.name for each in node.names)}
        for name in sorted(sys.modules.keys() & names - self._imported):
            self._imported.add(name)
            if is_users_namespace(namespace := getattr(sys.modules[name], "__dict__", {})):
                tree = notebook.parsed("".join(notebook.lines_of(namespace["__file__"])))
                self._add_statements(statements_of(tree), namespace)

    def _use(self, node: Any, is_looked_at: bool, scope: _Scope) -> Iterable[_Use]:
        *owners, value = _values(node, scope)
        if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            if isinstance(node, ast.Attribute):
                holder = vars(owners[-1]) if isinstance(owners[-1], ModuleType) else owners[-1]
                self.assigned.add((id(holder), node.attr))
            self._touch_owners(owners)
        elif not (is_looked_at or is_fixed(value)):
            self._touch_owners(owners)
            if not isinstance(value, FunctionType | MethodType | _Local):
                self._touch(value)
            self._mentioned.append(value)
        return _inside(node)

    def _call(self, node: ast.Call, scope: _Scope) -> Iterator[_Use]:
        *owners, callee = _values(node.func, scope)
        given: dict[Any, ast.expr] = dict(enumerate(node.args))
        given |= {each.arg or object(): each.value for each in node.keywords}
        values = {place: _values(each, scope)[-1] for place, each in given.items()}
        calls_us = any(map(is_ours, (*owners, callee))) and not isinstance(callee, _Local)
        only_looks = calls_us or any(callee is each for each in _LOOKS)
        followed = () if only_looks else self._follow(node, owners, callee, values)
        iterates = any(callee is each for each in _ITERATES)
        only_keeps = callee is partial or any(type(each) in (list, dict) for each in owners[-1:])
        if callee is globals:
            self._touch(sys.modules.get(scope.namespace.get("__name__", "")))
        for place, value in values.items():
            is_accounted_for = only_looks or (place in followed and value is not _UNKNOWN)
            is_callback = isinstance(value, _FUNCTIONS) and value is not self._program
            if is_callback and not (is_accounted_for or only_keeps):
                self._enter(value, [], {})
            yield given[place], is_accounted_for or (iterates and holds_only_fixed(value))
        yield from _inside(node.func)

    def _follow(
        self, call: ast.Call, owners: list[Any], callee: Any, values: dict[Any, Any]
    ) -> Collection[Any]:
        """Gives the arguments whose use will be read."""
        if owners and not isinstance(owners[-1], ModuleType):
            self._methods.add(method := getattr(call.func, "attr", "__call__"))
            if not (method in _READS_A_COLLECTION and holds_only_fixed(owners[-1])):
                self._touch_owners(owners)
            if isinstance(callee, _FUNCTIONS):
                self._enter(callee, [], {})
            return ()
        if not isinstance(callee, FunctionType | type | _Local):
            self._touch(callee)
        places = () if any(isinstance(each, ast.Starred) for each in call.args) else call.args
        return self._enter(callee, [values[place] for place in range(len(places))], values)

    def _touch_owners(self, owners: list[Any]) -> None:
        for owner in owners:
            if isinstance(owner, type):
                self._classes.update(users_classes(owner))
            elif not isinstance(owner, ModuleType | FunctionType):
                self._touch(owner)

    def _touch(self, value: Any) -> None:
        if value is not _UNKNOWN and not is_fixed(value) and not is_ours(value):
            self.touched[id(value)] = value
            self._classes.update(users_classes(value if isinstance(value, type) else type(value)))


def _identity(value: Any) -> int:
    return id(value.node if isinstance(value, _Local) else value)


def _values(node: ast.AST, scope: _Scope) -> list[Any]:
    """What each of `a`, `a.b` and `a.b[0]` now stands for."""
    steps = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        steps.append(node)
        node = node.value
    values = [_Local(node, scope) if isinstance(node, ast.Lambda) else _UNKNOWN]
    if isinstance(node, ast.Name):
        values = [scope.names.get(node.id, vars(builtins).get(node.id, _UNKNOWN))]
    for step in reversed(steps):
        values.append(_member(values[-1], step))
    return values


def _member(owner: Any, step: ast.Attribute | ast.Subscript) -> Any:
    if isinstance(step, ast.Subscript):
        key = step.slice.value if isinstance(step.slice, ast.Constant) else _UNKNOWN
        return owner.get(key, _UNKNOWN) if type(owner) is dict else _UNKNOWN
    if step.attr in ("__dict__", "__globals__") and isinstance(owner, ModuleType | FunctionType):
        return getattr(owner, step.attr, _UNKNOWN)
    found = _UNKNOWN if owner is _UNKNOWN else inspect.getattr_static(owner, step.attr, _UNKNOWN)
    if isinstance(found, staticmethod | classmethod):
        return found.__func__
    is_bound = isinstance(found, FunctionType) and not isinstance(owner, ModuleType | type)
    return MethodType(found, owner) if is_bound and owner is not None else found


def _inside(node: ast.AST) -> Iterator[_Use]:
    """The expressions in a path that are not among its steps, as `f()` and `n` in `f().a[n]`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Subscript):
            yield node.slice, True
        node = node.value
    if not isinstance(node, ast.Name | ast.Lambda):
        yield node, False


def _imported_by(node: ast.stmt, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            yield alias.asname or name, sys.modules.get(name, _UNKNOWN)
    elif isinstance(node, ast.ImportFrom):
        package = str(namespace.get("__package__")).rsplit(".", node.level - 1)[0]
        base = ".".join(filter(None, (package if node.level else "", node.module)))
        for alias in node.names:
            variables = getattr(sys.modules.get(base), "__dict__", {})
            yield alias.asname or alias.name, variables.get(alias.name, _UNKNOWN)
