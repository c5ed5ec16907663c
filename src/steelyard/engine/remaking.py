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
from steelyard.engine.notebook import Located
from steelyard.engine.slicing import (
    FUNCTIONS,
    SCOPES,
    bound_names,
    called_names,
    declared_global,
    is_main_guard,
    stored_names,
    used_names,
)

_FROM_THE_USER = re.compile(r"\b(input|getpass|parse_(known_)?args)\(|\b(argv|stdin)\b")
# These change things, even if their result is used and the program has such a call too.
_CHANGING = re.compile(
    r"\.(partial_fit|fit|train|learn|update|add|insert|set|step)(_\w+)?\("
    r"|\b((create|drop|alter)( \w+)? (table|view)|insert( or \w+)? into|delete from"
    r"|update \w+ set)\b",
    re.IGNORECASE,
)
_LOOKS = frozenset({"print", "len", "type", "repr", "str", "isinstance", "display"})
_ENDINGS = frozenset({"close", "shutdown"})
_PLAIN = (str, bytes, int, float, bool, type(None))


def assignment_of(name: str, history: list[Located]) -> Located | None:
    """The one statement that binds it, or the `with` around that. Its cell may have run twice."""
    binders = [each for each in history if name in bound_names(each.node)]
    if len({ast.dump(each.node) for each in binders}) != 1:
        return None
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
    parts = {n for n in inputs_of(assignment) if not isinstance(namespace.get(n), ModuleType)}
    found = _rebindings({name, *parts}, later)
    if not isinstance(namespace[name], _PLAIN):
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
    effects = filter(None, map(_called_for_effect, statements))
    acted_on = {root for called in effects for root in used_names(called)}
    for node, is_named in statements.items():
        # With `cursor = db.cursor()`, what is done to `cursor` is done to `db`.
        is_a_question = not (
            _called_for_effect(node)
            or stored_names(node) & acted_on
            or any(_CHANGING.search(ast.unparse(each)) for each in _expressions(node))
        )
        if (is_named and _handles(node, name, namespace, asked if is_a_question else ())) or (
            not is_a_question and any(helpers & _callees(each) for each in _expressions(node))
        ):
            yield node


def _functions_using(name: str, program: Sequence[ast.AST]) -> set[str]:
    """The names of its functions and methods that do, also through one another."""
    functions = [each for node in program for each in ast.walk(node) if isinstance(each, FUNCTIONS)]
    found = {each.name for each in functions if name in used_names(each)}
    while more := {each.name for each in functions if _callees(each) & found} - found:
        found |= more
    return found


def _callees(node: ast.AST) -> set[str]:
    return {called.rpartition(".")[2] for called in called_names(node)}


def _expressions(node: ast.stmt) -> Iterator[ast.expr]:
    return (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))


def _within(node: ast.AST, own: Collection[str]) -> Iterator[ast.stmt]:
    """It and the statements in it, but not the program's own."""
    if not (isinstance(node, (*SCOPES, ast.Assign)) and ast.dump(node) in own):
        if isinstance(node, ast.stmt):
            yield node
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from _within(child, own)


def _called_for_effect(node: ast.stmt) -> ast.expr | None:
    """The function of a call whose result is dropped."""
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        return None if getattr(call.func, "id", None) in _LOOKS else call.func
    return None


def _handles(node: ast.AST, name: str, namespace: dict[str, Any], asked: Collection[str]) -> bool:
    """Whether it does more with the name than look, leaving out the statements inside it."""
    parts = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.stmt)]
    is_looking = isinstance(node, ast.Expr | ast.Compare | ast.FormattedValue | ast.Assert)
    if isinstance(node, ast.Name):
        return node.id == name
    if isinstance(node, ast.Call):
        is_looking = getattr(node.func, "id", None) in _LOOKS
        is_harmless = (
            getattr(node.func, "attr", None) in _ENDINGS or ast.unparse(node.func) in asked
        )
        if is_harmless and _is_a_path(node.func):
            parts.remove(node.func)
    elif isinstance(getattr(node, "ctx", None), ast.Load) and isinstance(
        _held(node, namespace), _PLAIN
    ):
        return False
    return any(
        _handles(part, name, namespace, asked)
        for part in parts
        if not (is_looking and _is_a_path(part))
    )


def _is_a_path(node: ast.AST) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


def _held(node: ast.AST, namespace: dict[str, Any]) -> Any:
    """What `model.size` or `config["size"]` holds, without running anything, or else `...`."""
    if isinstance(node, ast.Attribute):
        return getattr(_held(node.value, namespace), "__dict__", {}).get(node.attr, ...)
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        table = _held(node.value, namespace)
        return table.get(node.slice.value, ...) if isinstance(table, dict) else ...
    return namespace.get(node.id, ...) if isinstance(node, ast.Name) else ...
