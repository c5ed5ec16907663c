"""What a running script has changed in the user's modules, which importing them would not repeat.

`model.fit(data)`, `train(model)` and `settings.LIMIT = 3` all change what a candidate does. The
variables that they touch are published with their present values.
"""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from steelyard.core.errors import InputError
from steelyard.engine.effects import Effects
from steelyard.engine.literals import Literals, Unwritable, importable
from steelyard.engine.live_values import cells_of, ids_within, is_fixed, is_ours
from steelyard.engine.slicing import (
    SCOPES,
    bound_names,
    changed_names,
    reached,
    statements_of,
    stored_names,
)
from steelyard.engine.sources import Source

_BY_COMPUTED_NAME = frozenset({"getattr", "vars", "globals", "eval", "exec", "__dict__"})


class _Variable(NamedTuple):
    """A global, an attribute of a class or a function, or a variable of a closure."""

    module: str
    target: str
    """What to assign to, at the end of that module."""
    owner: Any
    name: str
    value: Any
    block: list[ast.stmt]
    """The statements that first give it a value."""

    @property
    def binders(self) -> list[ast.stmt]:
        return [each for each in self.block if self.name in bound_names(each) | stored_names(each)]


def as_changed(sources: dict[str, Source], program: Any, attribute: str) -> dict[str, Source]:
    """Each with an assignment for every variable that the program uses and may find changed."""
    modules = {name: sys.modules[name] for name in sorted(sources.keys() & sys.modules.keys())}
    if not modules or not ((effects := Effects(program, sources)).touched or effects.assigned):
        return sources
    blocks = {name: _statements(source) for name, source in sources.items()}
    variables = [
        variable
        for name, module in modules.items()
        for variable in _variables(name, "", vars(module), vars(module), blocks[name])
    ]
    changed = dict(sources)
    for each in _to_publish(variables, effects, blocks, attribute):
        source = changed[each.module]
        line = f"\n{each.target} = {_expression(each, sources[each.module])}\n"
        changed[each.module] = source._replace(text=source.text + line)
    return changed


def _statements(source: Source) -> list[ast.stmt]:
    with suppress(InputError):  # it may be imported only on another Python
        return list(statements_of(source.parse()))
    return []


def _variables(
    module: str, prefix: str, owner: Any, members: Any, block: list[ast.stmt]
) -> Iterator[_Variable]:
    classes = {each.name: each.body for each in block if isinstance(each, ast.ClassDef)}
    for name, value in sorted(members.items(), key=lambda member: member[0]):
        if name.startswith("__") or not name.isidentifier() or hasattr(type(value), "__set__"):
            continue
        target = prefix + name
        yield _Variable(module, target, owner, name, value, block)
        if isinstance(value, type) and name in classes and not issubclass(value, Enum):
            yield from _variables(module, f"{target}.", value, vars(value), classes[name])
        elif isinstance(value, FunctionType) and not prefix and value.__module__ in (module, None):
            yield from _held_by(value, module, target)


def _held_by(function: FunctionType, module: str, target: str) -> Iterator[_Variable]:
    yield from _variables(module, f"{target}.", function, vars(function), [])
    for name in "__defaults__", "__kwdefaults__":
        yield _Variable(module, f"{target}.{name}", function, name, getattr(function, name), [])
    for name, cell in cells_of(function).items():
        place = f"{target}.__closure__[{function.__code__.co_freevars.index(name)}].cell_contents"
        yield _Variable(module, place, cell, name, cell.cell_contents, [])


def _to_publish(
    variables: list[_Variable], effects: Effects, blocks: dict[str, list[ast.stmt]], entry: str
) -> list[_Variable]:
    touched = effects.touched
    # To hand a module or a class to other code is to hand over all its variables.
    handed = {id(vars(e)) if isinstance(e, ModuleType) else id(e) for e in touched.values()}
    rebound = [
        each
        for each in variables
        if (id(each.owner), each.name) in effects.assigned
        or (id(each.owner) in handed and _is_data(each.value) and each.binders)
    ]
    holders = [each for each in variables if _is_data(each.value) and not is_fixed(each.value)]
    if not (rebound or holders):
        return []
    used = _names_used(blocks, entry)

    def matters(each: _Variable) -> bool:
        root = each.target.partition(".")[0]
        is_used = root in used and (not each.block or each.name in used)
        return bool(is_used or used & _BY_COMPUTED_NAME) and not _is_as_written(each)

    rebound, holders = list(filter(matters, rebound)), list(filter(matters, holders))
    if holders:
        altered = set(touched) | set(ids_within(touched.values())) & {id(e.value) for e in holders}
        holders = [each for each in holders if not altered.isdisjoint(ids_within([each.value]))]
    found = [*rebound, *holders]
    found += filter(matters, _made_from(found, variables))
    own = {id(each.value) for each in found if not _is_imported(each)}
    chosen = {(e.module, e.target) for e in found if not (_is_imported(e) and id(e.value) in own)}
    return [each for each in variables if (each.module, each.target) in chosen]


def _is_data(value: Any) -> bool:
    is_code = issubclass(type(value), ModuleType | type) or hasattr(type(value), "__get__")
    return isinstance(value, MethodType) or not (is_code or is_ours(value))


def _is_imported(variable: _Variable) -> bool:
    return any(isinstance(each, ast.ImportFrom) for each in variable.binders)


def _is_as_written(variable: _Variable) -> bool:
    """Whether it is known to be what an import makes it."""
    binders, value = variable.binders, variable.value
    if importable(value) and (value.__module__, value.__qualname__) == variable[:2]:
        return True
    if len(binders) != 1 or not isinstance(binders[0], ast.Assign | ast.AnnAssign):
        return False
    try:
        written = ast.literal_eval(binders[0].value or "")
    except (ValueError, TypeError, SyntaxError):
        return False
    if type(written) is not type(value) or repr(written) != repr(value):
        return False
    running = (each for each in variable.block if not isinstance(each, SCOPES))
    return not any(variable.name in changed_names(each, variable.block) for each in running)


def _made_from(changed: list[_Variable], variables: list[_Variable]) -> list[_Variable]:
    """A worker would make `SCALE = 2 * config.K` from the new value. The script may have not."""
    origins = {each.name: each.module for each in changed}
    return [
        each
        for each in (variables if changed else ())
        if is_fixed(each.value)
        and any(origins.get(name, each.module) != each.module for name in _words(each.binders))
    ]


def _names_used(blocks: dict[str, list[ast.stmt]], entry: str) -> set[str]:
    """Every name and attribute in the code that the program reaches, in any of its files."""
    names = {entry}
    while more := _words(s for block in blocks.values() for s in reached(block, names)) - names:
        names |= more
    return names


def _words(statements: Any) -> set[str]:
    nodes = (node for statement in statements for node in ast.walk(statement))
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.alias: "name"}
    return {
        getattr(node, fields[type(node)])
        for node in nodes
        if type(node) in fields and not isinstance(getattr(node, "ctx", None), ast.Store)
    }


def _expression(variable: _Variable, source: Source) -> str:
    try:
        return Literals(source=source.text).expression(variable.value)
    except (Unwritable, RecursionError):
        raise InputError(
            f"This script may have changed {variable.module}.{variable.target}, whose value cannot "
            f"be published. Make that change in {source.origin}, or in a `setup`."
        ) from None
