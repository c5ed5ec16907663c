"""The statements that a script or a notebook has run, which no import can bring back."""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import takewhile
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any, NamedTuple

from steelyard.engine.live_values import attributes_of, is_users_namespace
from steelyard.engine.slicing import FUNCTIONS, SCOPES, with_callees


class Located(NamedTuple):
    node: Any
    filename: str
    lines: list[str]

    @property
    def first_line(self) -> int:
        nodes = (self.node, *getattr(self.node, "decorator_list", ()))
        return int(min(node.lineno for node in nodes))


def lines_of(filename: str) -> list[str]:
    if filename == "<string>" and "-c" in sys.orig_argv:
        return [f"{line}\n" for line in sys.orig_argv[sys.orig_argv.index("-c") + 1].split("\n")]
    return linecache.getlines(filename)


@cache  # also so that a statement is the same node each time
def parsed(text: str) -> ast.Module:
    with suppress(SyntaxError, ValueError):  # a cell that never ran
        return ast.parse(text)
    return ast.Module([], [])


def history(namespace: dict[str, Any]) -> list[Located]:
    """The statements of the module with these globals, at any depth but inside a definition."""
    return [
        Located(node, filename, lines)
        for filename, lines in _sources(namespace)
        for node in _statements(parsed("".join(lines)))
    ]


def text_of(namespace: dict[str, Any]) -> str:
    return "".join(line for _, lines in _sources(namespace) for line in lines)


def _sources(namespace: dict[str, Any]) -> list[tuple[str, list[str]]]:
    if cells := namespace.get("_ih"):  # IPython's input history
        return [(f"<cell {n}>", f"{cell}\n".splitlines(True)) for n, cell in enumerate(cells)]
    filename = namespace.get("__file__", "<string>")
    return [(filename, lines_of(filename))]


def statements_run(namespace: dict[str, Any]) -> list[ast.stmt]:
    """Those that may have run by now, but for definitions."""
    nodes, frames = [each.node for each in history(namespace)], list(frames_of(namespace))
    plain = [node for node in nodes if not isinstance(node, SCOPES)]
    if frames and frames[-1].f_code.co_name == "<module>" and "_ih" not in namespace:
        # The whole of the current top-level statement counts, as it may be a loop.
        line = frames[-1].f_lineno
        end = max((node.end_lineno for node in nodes if node.lineno <= line), default=0)
        plain = [node for node in plain if node.lineno <= end]
    return plain


def code_run(namespace: dict[str, Any], after: ast.stmt) -> Iterator[ast.stmt]:
    """The statements that may have run since that one, and the definitions that they call."""
    nodes, inside = [each.node for each in history(namespace)], set(ast.walk(after))
    plain = list(takewhile(lambda node: node not in inside, reversed(statements_run(namespace))))
    # No statement calls `main` in `typer.run(main)`.
    running = {frame.f_code.co_qualname.partition(".")[0] for frame in frames_of(namespace)}
    definitions = {node.name: node for node in nodes if isinstance(node, SCOPES)}
    plain += (definitions[name] for name in sorted(running & definitions.keys()))
    return with_callees(plain, nodes)


def frames_of(namespace: dict[str, Any]) -> Iterator[FrameType]:
    """Those of the calls that led here which have these globals, the innermost first."""
    return (frame for frame in _frames() if frame.f_globals is namespace)


def users_frames() -> Iterator[FrameType]:
    return (frame for frame in _frames() if is_users_namespace(frame.f_globals))


def _frames() -> Iterator[FrameType]:
    return (frame for frame, _ in walk_stack(inspect.currentframe()))


def _statements(block: ast.AST) -> Iterator[ast.stmt]:
    for node in ast.iter_child_nodes(block):
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, (*SCOPES, ast.expr)):
            yield from _statements(node)


def function_source(code: CodeType) -> Located | None:
    lines = lines_of(code.co_filename)
    found = [
        located
        for node in _functions_by_name("".join(lines)).get(code.co_name, ())
        if (located := Located(node, code.co_filename, lines)).first_line == code.co_firstlineno
        and (not isinstance(node, ast.Lambda) or _spans(node.body, code))
    ]
    return found[-1] if found else None  # the innermost


@cache
def _functions_by_name(text: str) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = {}
    for node in ast.walk(parsed(text)):
        if isinstance(node, (*FUNCTIONS, ast.Lambda)):
            found.setdefault(getattr(node, "name", "<lambda>"), []).append(node)
    return found


def _spans(body: ast.expr, code: CodeType) -> bool:
    """Tells apart the lambdas on one line."""
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = [
        ((line, column), (last_line, last_column))
        for line, last_line, column, last_column in code.co_positions()
        if line and last_line and column and last_column
    ]
    return all(start <= first and last <= end for first, last in places)


def class_source(kind: type, namespace: dict[str, Any]) -> Located | None:
    """The last definition under the class's qualified name."""
    *outer, name = [part for part in kind.__qualname__.split(".") if part != "<locals>"]
    found = history(namespace)
    for part in outer:
        parents = [each for each in found if getattr(each.node, "name", None) == part]
        found = [each._replace(node=node) for each in parents for node in _statements(each.node)]
    named = [e for e in found if isinstance(e.node, ast.ClassDef) and e.node.name == name]
    return named[-1] if named else None


def changed_attributes(namespace: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    """Each `owner.attribute` that these statements assign to or into, as `model.LIMIT = 3` does."""
    for located in history(namespace):
        for node in ast.walk(located.node):
            if isinstance(getattr(node, "ctx", None), ast.Store):
                while isinstance(node, ast.Subscript | ast.Attribute):
                    if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                        owner = namespace.get(node.value.id)
                        if node.attr in attributes_of(owner):
                            yield owner, node.attr
                    node = node.value
