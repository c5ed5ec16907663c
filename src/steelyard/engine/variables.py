"""The variables of the user's modules that a program uses, and that a script could have changed."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from steelyard.engine.fingerprints import Fingerprint, fingerprint
from steelyard.engine.live_values import (
    attributes_of,
    cells_of,
    is_a,
    is_ours,
    is_users_module,
)
from steelyard.engine.slicing import FUNCTIONS, SCOPES, binders_in, reached

_BY_COMPUTED_NAME = frozenset({"getattr", "vars", "globals", "eval", "exec", "__dict__"})
_WORDS = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name"}


class Variable(NamedTuple):
    """A global, an attribute of a class or a function, or a variable of a closure."""

    module: str
    target: str
    """What to assign to, at the end of that module."""
    name: str
    """The word that code uses for it."""
    value: Any
    binders: list[ast.stmt]
    """The statements that give it a value on import."""

    @property
    def place(self) -> tuple[str, str]:
        return self.module, self.target


def variables_of(
    module: str, members: Mapping[str, Any], block: list[ast.stmt], prefix: str = ""
) -> Iterator[Variable]:
    binders = binders_in(block)
    for name in sorted(members):
        value, target = members[name], prefix + name
        if name.startswith("__") or not name.isidentifier() or hasattr(type(value), "__set__"):
            continue
        yield Variable(module, target, name, value, binders[name])
        last = binders[name][-1] if binders[name] else None
        if is_a(value, type) and isinstance(last, ast.ClassDef) and not issubclass(value, Enum):
            yield from variables_of(module, vars(value), last.body, f"{target}.")
        elif is_a(value, FunctionType) and not (prefix or isinstance(last, ast.ImportFrom)):
            yield from _held_by(value, module, target, last)


def _held_by(
    function: FunctionType, module: str, name: str, definition: ast.stmt | None
) -> Iterator[Variable]:
    yield from variables_of(module, vars(function), [], f"{name}.")
    if not (isinstance(definition, FUNCTIONS) and _has_constant_defaults(definition)):
        for field in "__defaults__", "__kwdefaults__":
            if defaults := getattr(function, field):
                yield Variable(module, f"{name}.{field}", name, defaults, [])
    for free, cell in cells_of(function).items():
        target = f"{name}.__closure__[{function.__code__.co_freevars.index(free)}].cell_contents"
        yield Variable(module, target, free, cell.cell_contents, [])


def _has_constant_defaults(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    defaults = (*function.args.defaults, *function.args.kw_defaults)
    return all(isinstance(each, ast.Constant | None) for each in defaults)


def names_used(entry: str, blocks: Collection[list[ast.stmt]]) -> set[str]:
    """Every name and attribute in the code that the program reaches, in any of its files."""
    names = {entry}
    while more := _words_in(s for block in blocks for s in reached(block, names)) - names:
        names |= more
    return names


def is_among(variable: Variable, names: set[str]) -> bool:
    root = variable.target.partition(".")[0]
    return {root, variable.name} <= names or not names.isdisjoint(_BY_COMPUTED_NAME)


def _words_in(statements: Iterable[ast.stmt]) -> set[str]:
    return {
        getattr(node, _WORDS[type(node)])
        for statement in statements
        for node in ast.walk(statement)
        if type(node) in _WORDS and not isinstance(getattr(node, "ctx", None), ast.Store)
    }


def literal_of(variable: Variable) -> Fingerprint | None:
    """That of its first value, if this is spelled out in its only assignment."""
    match variable.binders:
        case [
            ast.Assign(targets=[ast.Name()], value=written)
            | ast.AnnAssign(value=ast.expr() as written)
        ]:
            with suppress(ValueError, TypeError):
                return fingerprint(ast.literal_eval(written))
    return None


def is_as_written(variable: Variable) -> bool:
    """Whether its source alone shows that an import gives it this value."""
    value = variable.value
    if is_ours(value) or (is_a(value, ModuleType) and not variable.binders):  # a submodule
        return True
    if written := literal_of(variable):
        return written == fingerprint(value)
    match variable.binders:
        case [ast.ImportFrom(module=str(origin), names=[alias], level=0)]:
            if not is_users_module(origin):
                return attributes_of(sys.modules.get(origin)).get(alias.name) is value
        case [ast.Import(), *_]:
            return is_a(value, ModuleType)
        case [definition] if isinstance(definition, SCOPES):
            code = value.__func__ if is_a(value, staticmethod | classmethod) else value
            is_code = is_a(code, type | FunctionType)
            return is_code and (code.__module__, code.__qualname__) == variable.place
    return False
