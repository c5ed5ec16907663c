"""In a worker: finds the statements of a user's file that only build its dataset or benchmark.

A worker gets its items from the store. Building them again would cost each worker the time and
memory of the whole dataset, and would fail once the dataset's file is gone.
"""

import ast
import builtins
from collections.abc import Iterator

from steelyard.engine.slicing import (
    SCOPES,
    called_names,
    declared_global,
    statements_of,
    stored_names,
    used_names,
)

_BUILDERS = frozenset(
    {"Item", "Dataset", "Benchmark", "load_dataset", "evaluate", "compare", "rank", "rescore"}
)
_REFLECTIVE = frozenset({"globals", "vars", "eval", "exec"})


def deferrable(module: ast.Module) -> list[ast.stmt]:
    """Those that no function, class or other statement of the module has any use for."""
    if not (builders := set(_builders(module))):
        return []
    running = set(statements_of(module))
    if any(
        used_names(each) & _REFLECTIVE or getattr(each, "name", "") == "__getattr__"
        for each in running
    ):
        return []
    plain = [each for each in module.body if each in running and not isinstance(each, SCOPES)]
    definitions: dict[str, ast.stmt] = {
        each.name: each for each in module.body if isinstance(each, SCOPES)
    }
    variables = {name for each in plain for name in stored_names(each)}
    while (
        more := {name for name, each in definitions.items() if called_names(each) & builders}
        - builders
    ):
        builders |= more

    chosen: list[ast.stmt] = []
    built: set[str] = set()
    for statement in plain:
        called = called_names(statement)
        builds = bool(called & builders)
        # Any other function may keep what it is given, as `model.fit(items)` does.
        harmless = all(
            name in builders or name.partition(".")[0] in variables or hasattr(builtins, name)
            for name in called
        )
        if not _imports(statement) and (
            (builds and isinstance(statement, ast.Assign | ast.AnnAssign))
            or (harmless and (builds or used_names(statement) & built))
        ):
            chosen.append(statement)
            built |= stored_names(statement)

    while True:
        used = _used(module, chosen, running)
        wanted = [
            each for each in chosen if _touched(each, _helpers(each, definitions), variables) & used
        ]
        if not wanted:
            return chosen
        chosen = [each for each in chosen if each not in wanted]


def _builders(module: ast.Module) -> Iterator[str]:
    """What the module calls Steelyard's own, as `Item` or `steelyard.Item`."""
    for statement in statements_of(module):
        if isinstance(statement, ast.ImportFrom) and statement.module == "steelyard":
            yield from (a.asname or a.name for a in statement.names if a.name in _BUILDERS)
        elif isinstance(statement, ast.Import) and statement.names[0].name == "steelyard":
            yield from (f"{statement.names[0].asname or 'steelyard'}.{name}" for name in _BUILDERS)


def _imports(statement: ast.stmt) -> bool:
    inside = (ast.Import, ast.ImportFrom, *SCOPES)
    return any(isinstance(each, inside) for each in ast.walk(statement))


def _helpers(statement: ast.stmt, definitions: dict[str, ast.stmt]) -> list[ast.stmt]:
    """The module's own functions that run when the statement does."""
    names = called_names(statement) & definitions.keys()
    while (
        more := {n for name in names for n in used_names(definitions[name])}
        & definitions.keys() - names
    ):
        names |= more
    return [definitions[name] for name in names]


def _touched(statement: ast.stmt, helpers: list[ast.stmt], variables: set[str]) -> set[str]:
    """The names that it may bind or change."""
    names = stored_names(statement)
    for helper in helpers:
        names |= used_names(helper) & variables | declared_global(helper)
    is_binding = isinstance(statement, ast.Assign | ast.AnnAssign) and stored_names(statement)
    receivers = {name.partition(".")[0] for name in called_names(statement)}
    return names | (receivers if is_binding else used_names(statement)) & variables


def _used(module: ast.Module, apart_from: list[ast.stmt], running: set[ast.stmt]) -> set[str]:
    """The names that the rest of the module reads."""
    others = (each for each in module.body if each in running and each not in apart_from)
    return {name for each in others for name in used_names(each)}
