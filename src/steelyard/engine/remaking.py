"""A variable that cannot be copied is made again by its assignment, if that gives the same value.

An assignment makes a value as it first was, not as `model.fit(data)` has left it. So the code that
ran after it may only have looked at the value, or have asked of it what the program itself asks.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from types import ModuleType
from typing import Any

from steelyard.engine import notebook
from steelyard.engine.effects import (
    HARMLESS,
    LOOKS,
    called_for_effect,
    expressions_of,
    is_a_path,
    names_a_change,
)
from steelyard.engine.live_values import attributes_of, is_a
from steelyard.engine.notebook import Located
from steelyard.engine.slicing import (
    FUNCTIONS,
    SCOPES,
    bound_names,
    called_names,
    callees,
    declared_global,
    is_main_guard,
    stored_names,
    used_names,
)

_FROM_THE_USER = re.compile(r"\b(input|getpass|parse_(known_)?args)\(|\b(argv|stdin)\b")
_PLAIN = (str, bytes, int, float, bool, type(None))


def assignment_of(binders: list[Located], history: list[Located]) -> Located | None:
    """A name's only binder, or the `with` around that. Its cell may have run twice."""
    if len({ast.dump(each.node) for each in binders}) != 1:
        return None
    if not binders[-1].node.col_offset:
        return binders[-1]
    outermost = [each.node for each in history if not each.node.col_offset]
    guards = [each for each in outermost if isinstance(each, ast.If) and is_main_guard(each.test)]
    for node in (*outermost, *(node for guard in guards for node in guard.body)):
        if (node.body if isinstance(node, ast.With) else [node]) == [binders[-1].node]:
            return binders[-1]._replace(node=node)
    return None


def asks_the_user(assignment: ast.stmt) -> bool:
    """A worker has neither the script's terminal nor its arguments."""
    return bool(_FROM_THE_USER.search(ast.unparse(assignment)))


def inputs_of(statement: ast.stmt) -> set[str]:
    return used_names(statement) - (
        stored_names(statement) if isinstance(statement, ast.With) else set()
    )


def spoiler(
    name: str, assignment: ast.stmt, namespace: dict[str, Any], program: Sequence[ast.AST]
) -> ast.stmt | None:
    """A later statement that may have changed the value, or what it was made of.

    `program` is what is published, beginning with its entry.
    """
    later = list(notebook.code_run(namespace, after=assignment))
    parts = {n for n in inputs_of(assignment) if not is_a(namespace.get(n), ModuleType)}
    found = _rebindings({name, *parts}, later)
    if not is_a(namespace[name], _PLAIN):
        found = chain(found, _changes(name, later, namespace, program))
    return next(found, None)


def _rebindings(names: set[str], later: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in later:
        is_a_scope = isinstance(node, SCOPES)
        binds = declared_global(node) if is_a_scope else stored_names(node) | bound_names(node)
        if binds & names and not isinstance(node, ast.Import | ast.ImportFrom):
            yield node


def _changes(
    name: str, later: list[ast.stmt], namespace: dict[str, Any], program: Sequence[ast.AST]
) -> Iterator[ast.stmt]:
    own = {ast.dump(node) for node in program if isinstance(node, (*SCOPES, ast.Assign))}
    asked = {called for node in program for called in called_names(node)}
    helpers = _functions_using(name, program) - {getattr(program[0], "name", "")}
    statements = {each: name in used_names(node) for node in later for each in _within(node, own)}
    effects = filter(None, map(called_for_effect, statements))
    acted_on = {root for called in effects for root in used_names(called)}
    for node, is_named in statements.items():
        # With `cursor = db.cursor()`, what is done to `cursor` is done to `db`.
        is_a_question = not (
            called_for_effect(node) or stored_names(node) & acted_on or names_a_change(node)
        )
        if (is_named and _handles(node, name, namespace, asked if is_a_question else ())) or (
            not is_a_question and helpers & callees(expressions_of(node))
        ):
            yield node


def _functions_using(name: str, program: Sequence[ast.AST]) -> set[str]:
    """The names of its functions and methods that do, also through one another."""
    functions = [each for node in program for each in ast.walk(node) if isinstance(each, FUNCTIONS)]
    found = {each.name for each in functions if name in used_names(each)}
    while more := {each.name for each in functions if callees([each]) & found} - found:
        found |= more
    return found


def _within(node: ast.AST, own: Collection[str]) -> Iterator[ast.stmt]:
    """It and the statements in it, but not the program's own."""
    if not (isinstance(node, (*SCOPES, ast.Assign)) and ast.dump(node) in own):
        if isinstance(node, ast.stmt):
            yield node
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _within(child, own)


def _handles(node: ast.AST, name: str, namespace: dict[str, Any], asked: Collection[str]) -> bool:
    """Whether it does more with the name than look, leaving out the statements inside it."""
    parts = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt)]
    is_looking = isinstance(node, ast.Expr | ast.Compare | ast.FormattedValue | ast.Assert)
    if isinstance(node, ast.Name):
        return node.id == name
    if isinstance(node, ast.Call):
        is_looking = getattr(node.func, "id", None) in LOOKS
        is_harmless = (
            getattr(node.func, "attr", None) in HARMLESS or ast.unparse(node.func) in asked
        )
        if is_harmless and is_a_path(node.func):
            parts.remove(node.func)
    elif isinstance(getattr(node, "ctx", None), ast.Load) and is_a(_held(node, namespace), _PLAIN):
        return False
    return any(
        _handles(part, name, namespace, asked)
        for part in parts
        if not (is_looking and is_a_path(part))
    )


def _held(node: ast.AST, namespace: dict[str, Any]) -> Any:
    """What `model.size` or `config["size"]` holds, without running anything, or else `...`."""
    if isinstance(node, ast.Attribute):
        return attributes_of(_held(node.value, namespace)).get(node.attr, ...)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        table = _held(node.value, namespace)
        return table.get(node.slice.value, ...) if is_a(table, dict) else ...
    return namespace.get(node.id, ...) if isinstance(node, ast.Name) else ...
