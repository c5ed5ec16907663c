"""What the user's code that has run in this process may have done to a program's files.

This goes by names alone, so it is only a guess. It decides whether to compare values with a fresh
import, and it settles what that comparison cannot.
"""

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import resolve_name
from typing import Any

from steelyard.engine import notebook
from steelyard.engine.live_values import is_users_module, is_users_namespace, users_namespaces
from steelyard.engine.slicing import (
    FUNCTIONS,
    SCOPES,
    binders_in,
    callees,
    declared_global,
    statements_of,
    stored_names,
    used_names,
)
from steelyard.engine.sources import with_parents

LOOKS = frozenset({"print", "len", "type", "repr", "str", "isinstance", "display"})
HARMLESS = frozenset({"close", "shutdown", "cache_clear", "cache_info"})

_CHANGING = re.compile(
    r"\.(partial_fit|fit|train|learn|update|add|insert|set|step)(_\w+)?\("
    r"|\b((create|drop|alter)( \w+)? (table|view)|insert( or \w+)? into|delete from"
    r"|update \w+ set)\b",
    re.IGNORECASE,
)
_QUERY = re.compile(r"""f?['"]+(\s|\\n)*select\s""", re.IGNORECASE)
_DOTTED_NAME = re.compile(r"\w+([.:]\w+)+")
_IMPORTED = re.compile(r"(?:from ([\w.]+) )?import (\([^)]*|.*)")
_PATCHED = re.compile(r"""(?:patch|patch\.\w+|setattr|import_module)\(\s*['"]([\w.]+)""")
_IMPORTS = (ast.Import, ast.ImportFrom)


def names_a_change(node: ast.stmt) -> bool:
    """As `fit` and SQL's `insert` do, even if their result is used."""
    return any(_CHANGING.search(ast.unparse(each)) for each in expressions_of(node))


def called_for_effect(node: ast.stmt) -> ast.expr | None:
    """The function of a call whose result is dropped, unless it only looks or asks."""
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        is_a_query = any(_QUERY.match(ast.unparse(each)) for each in call.args[:1])
        return None if is_a_query or getattr(call.func, "id", None) in LOOKS else call.func
    return None


def expressions_of(node: ast.stmt) -> Iterator[ast.expr]:
    return (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))


def is_a_path(node: ast.AST) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


class Effects:
    """`blocks` are the statements of the program's files, and `entry` is its name in them."""

    def __init__(self, blocks: Mapping[str, list[ast.stmt]], entry: str) -> None:
        self._entry = entry
        self._run: list[ast.stmt] = []
        """What has run here, and will not run in a worker."""
        known = [statement for block in blocks.values() for statement in block]
        for namespace in _files_around(blocks.keys()):
            statements = _statements_of(namespace)
            known += statements
            self._run += _run_in(namespace, statements, namespace.get("__name__") in blocks)
        self._binders = binders_in(each for each in known if not _imports_a_package(each))
        self._installed = binders_in(known).keys() - self._binders.keys()
        """The names that stand for installed packages, or for parts of them."""

    @cached_property
    def named(self) -> set[str]:
        """The names and attributes that it reaches, also through the program's files."""
        return self._words(_reached(self._run, self._words, self._binders))

    @cached_property
    def named_apart(self) -> set[str]:
        """The same, but not by way of the program itself."""
        return self._words(_reached(self._run, self._words, {**self._binders, self._entry: []}))

    @cached_property
    def acted_on(self) -> set[str]:
        """What it assigns, and what it uses in a call that seems to be made for its effect."""
        functions, called = self._functions, self._called
        statements = {n for each in called for n in ast.walk(each) if isinstance(n, ast.stmt)}
        calls = [c for each in statements for c in _changing_calls(each) if not self._evaluates(c)]
        found = self._holders([e for call in calls for e in _arguments(call) if is_a_path(e)])
        found |= self._words(c.func.value for c in calls if isinstance(c.func, ast.Attribute))
        found |= self._words(part for each in statements for part in _assigned_into(each))
        found.update(*map(declared_global, called))
        # With `ask("insert into ...")`, it is done to whatever `ask` uses.
        helpers = callees(each for each in statements if names_a_change(each))
        found |= self._words(each for name in helpers for each in functions.get(name, ()))
        # With `cursor = db.cursor()`, what is done to `cursor` is done to `db`.
        origins: dict[str, set[str]] = defaultdict(set)
        for name, parts in (alias for each in statements for alias in _aliases(each)):
            origins[name] |= self._holders(parts)
        while more := {origin for name in found for origin in origins[name]} - found:
            found |= more
        return found

    @cached_property
    def methods(self) -> Mapping[str, set[str]]:
        """Those that it calls of each name."""
        found: dict[str, set[str]] = defaultdict(set)
        for node in (node for each in self._called for node in ast.walk(each)):
            if isinstance(node, ast.Call) and isinstance(method := node.func, ast.Attribute):
                for name in self._words([method.value]) if is_a_path(method) else ():
                    found[name] |= {method.attr} - HARMLESS
        return found

    @cached_property
    def _functions(self) -> dict[str, list[ast.stmt]]:
        return _functions_in({each for binders in self._binders.values() for each in binders})

    @cached_property
    def _called(self) -> set[ast.stmt]:
        """What has run, and the functions that this calls, but for the program."""
        return _reached(self._run, callees, {**self._functions, self._entry: []})

    def _holders(self, nodes: list[ast.expr]) -> set[str]:
        """A function that is only named gives no hold on what it returns."""
        return self._words(nodes) - (self._functions.keys() - callees(nodes))

    def _words(self, nodes: Iterable[ast.AST]) -> set[str]:
        found: set[str] = set()
        for node in nodes:
            names, attributes = self._names_and_attributes(node)
            if isinstance(node, SCOPES):  # its own variables are nobody else's
                names = names & used_names(node) | declared_global(node)
            found |= names - self._installed | attributes
        return found

    def _names_and_attributes(self, outermost: ast.AST) -> tuple[set[str], set[str]]:
        waiting, names, attributes = [outermost], set(), set[str]()
        while waiting:
            node = waiting.pop()
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                continue
            if is_a_path(node):
                root, *steps = ast.unparse(node).split(".")
                names.add(root)
                attributes.update(() if root in self._installed else steps)
            elif isinstance(node, ast.Call) and self._evaluates(node):
                waiting += (each for each in _arguments(node) if not is_a_path(each))
            else:
                attributes.update(_spelled(node))
                waiting += ast.iter_child_nodes(node)
        return names, attributes

    def _evaluates(self, call: ast.Call) -> bool:
        """Whether it is of Steelyard's `evaluate`, which changes none of its arguments."""
        path = ast.unparse(call.func).split(".") if is_a_path(call.func) else [""]
        return path[0] in self._installed and path[-1] == "evaluate"


def _functions_in(statements: Iterable[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """And methods, by the name that they are called by."""
    found: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in statements:
        for node in (statement, *getattr(statement, "body", ())):
            if isinstance(node, FUNCTIONS):
                called = statement if node.name == "__init__" else node
                found[getattr(called, "name", "")].append(node)
    return found


def _files_around(published: Collection[str]) -> Iterable[dict[str, Any]]:
    """The script, the files that are running, and the user's others that name a published one."""
    script = vars(sys.modules["__main__"])
    found = {id(frame.f_globals): frame.f_globals for frame in notebook.users_frames()}
    if is_users_namespace(script):
        found[id(script)] = script
    waiting = {
        name: each
        for name, each in users_namespaces()
        if name not in published and each is not script
    }
    named = {
        name: _modules_named(notebook.text_of(each), each.get("__package__") or "")
        for name, each in waiting.items()
    }
    names = set(published)
    while names:
        names = {name for name in waiting if names & named[name]}
        found |= {id(namespace): namespace for namespace in map(waiting.pop, names)}
    return found.values()


@cache
def _modules_named(text: str, package: str) -> set[str]:
    """By imports and patches. This searches the text, as a test suite is too much to parse."""
    found = set(_PATCHED.findall(text))
    for origin, listed in _IMPORTED.findall(text):
        with suppress(ImportError):
            base = origin and f"{resolve_name(origin, package)}."
            found.update(base + name for name in re.findall(r"[\w.*]+", listed))
    return {parent for name in found for parent in with_parents(name)}


def _statements_of(namespace: dict[str, Any]) -> list[ast.stmt]:
    if namespace is vars(sys.modules["__main__"]):
        return list(statements_of(ast.Module([e.node for e in notebook.history(namespace)], [])))
    return list(statements_of(notebook.parsed(notebook.text_of(namespace))))


def _run_in(
    namespace: dict[str, Any], statements: list[ast.stmt], is_published: bool
) -> list[ast.stmt]:
    """The statements of one file that may have run without any other naming them."""
    running = {
        frame.f_code.co_qualname.partition(".")[0] for frame in notebook.frames_of(namespace)
    }
    is_script = namespace is vars(sys.modules["__main__"])
    definitions = [each for each in statements if isinstance(each, SCOPES)]
    plain = [each for each in statements if not (is_published or isinstance(each, SCOPES))]
    if is_script:
        plain = notebook.statements_run(namespace)
    # A test runner calls what it likes, and a decorator may hand a function to anyone.
    is_run_from_outside = bool(running) and not is_script
    called = [
        e for e in definitions if is_run_from_outside or e.decorator_list or e.name in running
    ]
    return [each for each in (*plain, *called) if not isinstance(each, _IMPORTS)]


def _imports_a_package(statement: ast.stmt) -> bool:
    if not isinstance(statement, _IMPORTS) or getattr(statement, "level", False):
        return False
    return not is_users_module(getattr(statement, "module", None) or statement.names[0].name)


def _reached(
    start: list[ast.stmt],
    names_in: Callable[[list[ast.stmt]], set[str]],
    definitions: Mapping[str, list[Any]],
) -> set[ast.stmt]:
    found, latest = set(start), start
    while latest:
        latest = list({e for name in names_in(latest) for e in definitions.get(name, ())} - found)
        found.update(latest)
    return found


def _spelled(node: ast.AST) -> list[str]:
    """The names that it has other than as variables, as `patch("config.LIMIT", 3)` has."""
    if isinstance(node, ast.Attribute):
        return [node.attr]
    if isinstance(node, ast.alias):
        return [node.name]
    if isinstance(node, ast.Constant) and type(node.value) is str:
        return re.split("[.:]", node.value) if _DOTTED_NAME.fullmatch(node.value) else []
    if isinstance(node, ast.Call) and len(node.args) == 3:  # `setattr` and its like
        return [str(each.value) for each in node.args[1:2] if isinstance(each, ast.Constant)]
    return []


def _assigned_into(statement: ast.stmt) -> Iterator[ast.expr]:
    for node in (node for each in expressions_of(statement) for node in ast.walk(each)):
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            yield node if isinstance(node, ast.Attribute) else node.value


def _changing_calls(statement: ast.stmt) -> list[ast.Call]:
    inside = (node for each in expressions_of(statement) for node in ast.walk(each))
    calls = [node for node in inside if isinstance(node, ast.Call)]
    if not names_a_change(statement):
        calls = calls[:1] if called_for_effect(statement) else []
    return [each for each in calls if getattr(each.func, "attr", None) not in HARMLESS]


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(each.value for each in call.keywords)]


def _aliases(statement: ast.stmt) -> Iterator[tuple[str, list[Any]]]:
    """Each name that it binds, and what that may then be a part of."""
    if isinstance(statement, FUNCTIONS):
        yield statement.name, [e for e in ast.walk(statement) if isinstance(e, ast.Return)]
    elif isinstance(statement, ast.With):
        yield from ((n, [e.context_expr]) for e in statement.items for n in stored_names(e))
    elif isinstance(statement, ast.For):
        yield from ((name, [statement.iter]) for name in stored_names(statement.target))
    elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
        yield from ((name, [statement.value]) for name in stored_names(statement))
