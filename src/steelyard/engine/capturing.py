"""Writes a module for a function that cannot be imported: from a script, a notebook or a closure.

The module holds the source of the definitions that the function reaches, and the present value of
each variable that they use. So a loop that changes a threshold publishes a version for each value,
and nothing else in the script runs again.
"""

import ast
import builtins
import copy
import inspect
import os
import sys
import typing
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from types import FunctionType
from typing import Any, NamedTuple

from steelyard.core import rebuilding
from steelyard.core.errors import InputError
from steelyard.core.names import names_in
from steelyard.core.wording import shortened
from steelyard.engine import notebook, remaking
from steelyard.engine.literals import Literals, Unwritable, imported, reason
from steelyard.engine.live_values import cells_of, is_a
from steelyard.engine.notebook import Located
from steelyard.engine.slicing import (
    SCOPES,
    bound_names,
    statements_of,
    stored_names,
    used_names,
)
from steelyard.engine.variables import is_as_written, literal_of, variables_of

_PLAIN = (str, int, float, bool, type(None), list, tuple, dict, set)
_GENERATED = "<captured>"
_GIVEN = ("__file__", "__name__", "__doc__", "__builtins__", "__class__")
_ADVICE = "Make it in the function or in a `setup`, or import the function from a module."


class Captured(NamedTuple):
    text: str
    attribute: str
    origin: str


class _Part(NamedTuple):
    text: str
    filename: str = _GENERATED
    line: int = 1


def capture(function: Any) -> Captured:
    module = _Module(function)
    try:
        attribute = module.name_for(function)
        return Captured(module.text(), attribute, module.origin)
    except (Unwritable, RecursionError, CycleError) as error:
        raise _refusal(f"{function!r} cannot be published: it", error) from None


def _refusal(subject: str, error: Exception, more: str = "") -> InputError:
    what, advice = reason(error, _ADVICE)
    return InputError(f"{subject} is {what}. {more}{advice}")


def _globals_of(value: Any) -> dict[str, Any]:
    if isinstance(value, FunctionType):
        return value.__globals__
    if module := sys.modules.get(value.__module__):
        return vars(module)
    # A file that was run without being imported is known only to the frames that use it.
    methods = (each for each in vars(value).values() if isinstance(each, FunctionType))
    return next((method.__globals__ for method in methods), {})


class _Module:
    """Its globals are those of one script or notebook. Any other's are passed in as closures."""

    def __init__(self, function: Any) -> None:
        own = getattr(inspect.unwrap(function), "__globals__", {})
        registered = own is getattr(sys.modules.get(own.get("__name__", "")), "__dict__", None)
        self._globals = own if own and not registered else vars(sys.modules["__main__"])
        self._history = notebook.history(self._globals)
        self._binders: dict[str, list[Located]] = defaultdict(list)
        self._extensions: dict[str, list[Located]] = defaultdict(list)
        """The definitions that add to a name, as by `@name.register`."""
        self._assigned: set[str] = set()
        """The names that the script binds other than by importing them."""
        for each in self._history:
            self._index(each)
        self.origin = os.path.abspath(self._globals.get("__file__") or "notebook")
        self._literals = Literals(self._define)
        self._parts: dict[str, list[_Part]] = {}
        self._names: dict[int, tuple[str, Any]] = {}
        self._remade: dict[str, tuple[ast.stmt, Exception]] = {}
        """Each variable that is made again: its assignment, and why it is not copied."""
        self._program: list[ast.AST] = []

    def _index(self, located: Located) -> None:
        for name in bound_names(located.node):
            self._binders[name].append(located)
        decorators = (ast.unparse(each).partition(".") for each in _decorators(located.node))
        for name in {root for root, dot, _ in decorators if dot}:
            self._extensions[name].append(located)
        if not isinstance(located.node, ast.Import | ast.ImportFrom):
            self._assigned |= _bound_by(located.node)

    def name_for(self, value: Any) -> str:
        expression = self._literals.expression(value)
        if expression.isidentifier():
            return expression
        self._parts["_program"] = [_Part(f"_program = {expression}\n")]
        return "_program"

    def text(self) -> str:
        """Each part after those that it needs in order to be defined, and data before the rest."""
        assigned = (*notebook.changed_attributes(self._globals), *self._changed_constants())
        for owner, attribute in assigned:
            if is_a(owner, type | FunctionType) and id(owner) in self._names:
                target = f"{self._names[id(owner)][0]}.{attribute}"
                self._parts[target] = [
                    _Part(f"{target} = {self._value(target, vars(owner)[attribute])}\n")
                ]
        self._check_remade()
        trees = {
            name: ast.parse("".join(p.text for p in parts)) for name, parts in self._parts.items()
        }
        order = TopologicalSorter(
            {
                name: names_in([tree]).reads_on_load & (trees.keys() - {name})
                for name, tree in trees.items()
            }
        )
        order.prepare()
        parts = [_Part(f"{ast.unparse(e.node)}\n") for e in self._history if _is_future(e.node)]
        while ready := order.get_ready():
            for name in sorted(ready, key=lambda n: (isinstance(trees[n].body[0], SCOPES), n)):
                parts += self._parts[name]
            order.done(*ready)
        return "".join(f"# Captured from {p.filename}, line {p.line}\n{p.text}" for p in parts)

    def _changed_constants(self) -> Iterator[tuple[type, str]]:
        """Those of a class that any code has changed, as `cls.limit = 3` in a method does."""
        for _, kind in list(self._names.values()):
            if is_a(kind, type) and (located := notebook.class_source(kind, self._globals)):
                for each in variables_of(kind.__module__, vars(kind), located.node.body):
                    is_plain = type(each.value) in _PLAIN and each.target == each.name
                    if is_plain and literal_of(each) and not is_as_written(each):
                        yield kind, each.name

    def _define(self, value: Any) -> str:
        if id(value) not in self._names:
            name = getattr(value, "__name__", "")
            if self._globals.get(name) is value and self._definition(name, value):
                self._bind(name)
            elif isinstance(value, FunctionType | type):
                self._make(value)
            else:
                raise Unwritable(f"or holds a {type(value).__name__} that is not at the top level")
        return self._names[id(value)][0]

    def _bind(self, name: str) -> None:
        """Give the module one of the script's globals."""
        if name in self._parts or name in _GIVEN or name not in self._globals:
            return None
        value, self._parts[name] = self._globals[name], []
        binders = self._binders[name]
        for star in self._binders["*"]:
            if not binders and _still_imported(star.node, name, value):
                self._parts[name] = [_Part(f"from {star.node.module} import {name}\n")]
                return None
        if binders and isinstance(binders[-1].node, ast.Import | ast.ImportFrom):
            imports = statements_of(ast.Module([each.node for each in binders], []))
            texts = [ast.unparse(each) for each in imports if bound_names(each) == {name}]
            if isinstance(value, type(os)) or _still_imported(binders[-1].node, name, value):
                chosen = (
                    dict.fromkeys(texts) if isinstance(binders[-1].node, ast.Import) else texts[-1:]
                )
                self._parts[name] += [_Part(f"{text}\n") for text in chosen]
                return None
        if definition := self._definition(name, value):
            self._names[id(value)] = (name, value)
            self._replay(name, definition)
            for each in self._extensions[name]:
                self._replay(f"{name}.{each.filename}.{each.first_line}", each)
            return None
        only = remaking.assignment_of(binders, self._history)
        if only and _is_a_place(only.node):
            return self._replay(name, only)
        try:
            self._parts[name].append(_Part(f"{name} = {self._literals.expression(value)}\n"))
        except (Unwritable, RecursionError) as error:
            if only is None or remaking.asks_the_user(only.node):
                raise _refusal(f"A program uses `{name}`, which", error) from None
            self._remade[name] = only.node, error
            self._replay(name, only)

    def _check_remade(self) -> None:
        for name, (assignment, error) in self._remade.items():
            if node := remaking.spoiler(name, assignment, self._globals, self._program):
                code = shortened(ast.unparse(node).partition("\n")[0], 60)
                more = f"Line {node.lineno}, `{code}`, may have changed it since it was made. "
                raise _refusal(f"A program uses `{name}`, which", error, more)

    def _value(self, name: str, value: Any) -> str:
        try:
            return self._literals.expression(value)
        except Unwritable as error:
            raise _refusal(f"A program uses `{name}`, which", error) from None

    def _definition(self, name: str, value: Any) -> Located | None:
        """The statement that made this global, if running it again makes the same."""
        inner = inspect.unwrap(value) if callable(value) else value
        if not isinstance(inner, FunctionType | type) or inner.__qualname__ != name:
            return None
        if isinstance(inner, type):
            own = inner.__module__ == self._globals.get("__name__")
            return notebook.class_source(inner, self._globals) if own else None
        found = (
            notebook.function_source(inner.__code__) if inner.__globals__ is self._globals else None
        )
        if found is None:
            return None
        # The script's own decorators, and defaults, have had their effect. It is copied instead.
        evaluated = [*found.node.args.defaults, *filter(None, found.node.args.kw_defaults)]
        evaluated += [getattr(each, "func", each) for each in _decorators(found.node)]
        names = {name for each in evaluated for name in used_names(each)}
        return None if isinstance(value, FunctionType) and names & self._assigned else found

    def _replay(self, name: str, located: Located) -> None:
        self._parts.setdefault(name, []).append(_verbatim(located))
        self._program.append(located.node)
        for used in sorted(remaking.inputs_of(located.node)):
            self._bind(used)

    def _make(self, value: Any) -> None:
        """Copy a function or class by wrapping its source in a function of the names it uses."""
        number = len(self._names)
        name, maker = f"_made_{number}", f"_make_{number}"
        self._names[id(value)] = (name, value)
        is_class, namespace = isinstance(value, type), _globals_of(value) or self._globals
        located = (
            notebook.class_source(value, namespace)
            if is_class
            else notebook.function_source(value.__code__)
        )
        if located is None:
            raise InputError(
                f"The source of {value.__qualname__} cannot be found. Put it in a file."
            )
        node = located.node if is_class else _bare(located.node)
        own_name = getattr(node, "name", "_lambda")
        enclosing = _locals_around(value) if is_class else _closure(value)
        self._program.append(located.node)
        self._literals.note_secrets(enclosing)
        passed = {}
        for used in sorted(used_names(node)):
            if used in enclosing and enclosing[used] is not value:
                passed[used] = self._value(used, enclosing[used])
            elif namespace is self._globals and used not in enclosing:
                self._bind(used)
            elif used in namespace and used not in enclosing and used != own_name:
                passed[used] = self._foreign_global(used, namespace)
        body = (
            ast.Assign([ast.Name(own_name)], node, lineno=0)
            if isinstance(node, ast.Lambda)
            else node
        )
        wrapper: Any = ast.parse(f"def {maker}({', '.join(passed)}): return {own_name}").body[0]
        wrapper.body.insert(0, body)
        origin = f"{located.filename} (from line {located.first_line})"
        self._parts[maker] = [_Part(f"{ast.unparse(wrapper)}\n", origin)]
        made = f"{maker}({', '.join(passed.values())})"
        if not is_class:
            attributes = self._value(value.__name__, _attributes(value))
            made = f"{imported(rebuilding.__name__, 'with_attributes')}({made}, {attributes})"
        # A class's body runs at once, so the globals that it uses must be there.
        needs = "".join(
            f"{n}, "
            for n in sorted(names_in([node]).reads_on_load)
            if n in self._parts and n not in passed
        )
        self._parts[name] = [_Part(f"({needs})\n{name} = {made}\n")]

    def _foreign_global(self, name: str, namespace: dict[str, Any]) -> str:
        with suppress(Unwritable, RecursionError):
            return self._literals.expression(namespace[name])
        return imported(namespace["__name__"], name)


def _verbatim(located: Located) -> _Part:
    node, first = located.node, located.first_line
    if node.col_offset or not isinstance(node, SCOPES):
        return _Part(f"{ast.unparse(node)}\n", f"{located.filename} (from line {first})")
    text = "".join(located.lines[first - 1 : node.end_lineno])
    return _Part(text.rstrip("\n") + "\n", located.filename, first)


def _bare(node: Any) -> Any:
    """A function without what was evaluated when it was defined."""
    node = copy.deepcopy(node)
    node.decorator_list, node.returns = [], None
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return node


def _attributes(function: FunctionType) -> dict[str, Any]:
    annotations = function.__annotations__
    with suppress(Exception):
        annotations = typing.get_type_hints(function, None, _closure(function), include_extras=True)
    found = {"__defaults__": function.__defaults__, "__kwdefaults__": function.__kwdefaults__}
    return {**found, "__annotations__": annotations, **vars(function)}


def _closure(function: FunctionType) -> dict[str, Any]:
    return {name: cell.cell_contents for name, cell in cells_of(function).items()}


def _locals_around(kind: type) -> dict[str, Any]:
    """The variables of the call that defined a class, as far as they can still be found."""
    methods = (each for each in vars(kind).values() if isinstance(each, FunctionType))
    found = {name: value for method in methods for name, value in _closure(method).items()}
    frame = inspect.currentframe()
    while frame:
        if kind.__qualname__ == f"{frame.f_code.co_qualname}.<locals>.{kind.__name__}":
            return {**frame.f_locals, **found}
        frame = frame.f_back
    return found


def _is_a_place(assignment: ast.stmt) -> bool:
    """As `Path(__file__).parent` is, whose value differs between machines."""
    is_plain = not (assignment.col_offset or isinstance(assignment, ast.With))
    return is_plain and "__file__" in used_names(assignment)


def _bound_by(node: ast.stmt) -> set[str]:
    """Leaving out the statements inside it."""
    own = stored_names(node.target) if isinstance(node, ast.For | ast.AugAssign) else set()
    return bound_names(node) | own


def _still_imported(statement: Any, name: str, value: Any) -> bool:
    module = sys.modules.get(getattr(statement, "module", None) or "")
    original = next((each.name for each in statement.names if each.asname == name), name)
    return getattr(module, original, builtins) is value


def _decorators(node: ast.AST) -> list[ast.expr]:
    return getattr(node, "decorator_list", [])


def _is_future(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"
