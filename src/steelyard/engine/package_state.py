"""What a running script has set in Python or in installed packages, which a fresh worker lacks.

A recursion limit or a precision changes what a program does. Each setting that the script names is
published with its present value. A seed is not: trials run in any order, on any worker.
"""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from steelyard.core.errors import InputError
from steelyard.engine import notebook
from steelyard.engine.literals import Literals, Unwritable, imported, names_a_secret
from steelyard.engine.live_values import is_a
from steelyard.engine.slicing import statements_of
from steelyard.engine.sources import users_source


class _Setter(NamedTuple):
    module: str
    function: str
    arguments: Callable[[Any], str]
    """Its source, from the module as it is now."""
    also_through: str = ""


def _result_of(getter: str) -> Callable[[Any], str]:
    return lambda module: repr(getattr(module, getter)())


def _decimal_context(decimal: Any) -> str:
    context = decimal.getcontext()
    fields = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
    traps = sorted(imported("decimal", trap.__name__) for trap, on in context.traps.items() if on)
    values = ", ".join(repr(getattr(context, field)) for field in fields)
    return f"{imported('decimal', 'Context')}({values}, [], [{', '.join(traps)}])"


def _default_dtype(torch: Any) -> str:
    return imported("torch", str(torch.get_default_dtype()).removeprefix("torch."))


_SETTERS = (
    _Setter("sys", "setrecursionlimit", _result_of("getrecursionlimit")),
    _Setter("sys", "set_int_max_str_digits", _result_of("get_int_max_str_digits")),
    _Setter("csv", "field_size_limit", _result_of("field_size_limit")),
    _Setter("decimal", "setcontext", _decimal_context, also_through="getcontext"),
    _Setter("locale", "setlocale", lambda m: f"{m.LC_ALL}, {m.setlocale(m.LC_ALL)!r}"),
    _Setter("numpy", "seterr", lambda numpy: f"**{numpy.geterr()}"),
    _Setter("sklearn", "set_config", lambda sklearn: f"**{sklearn.get_config()}"),
    _Setter("torch", "set_default_dtype", _default_dtype),
    _Setter("torch", "set_default_device", lambda torch: repr(str(torch.get_default_device()))),
    _Setter("torch", "set_grad_enabled", _result_of("is_grad_enabled")),
    _Setter("torch", "set_num_threads", _result_of("get_num_threads")),
    _Setter("torch", "set_float32_matmul_precision", _result_of("get_float32_matmul_precision")),
)


class Settings(NamedTuple):
    """Statements that repeat them."""

    limits: str
    """Python's own, which decide whether a call ends, but not what it returns."""
    named: str
    """Of the packages that the program's source names."""
    others: str
    """A package that it names may use these, so they are made wherever they are installed."""


def settings_for(source: str) -> Settings:
    script = vars(sys.modules["__main__"])
    nodes = [node for each in notebook.history(script) for node in ast.walk(each.node)]
    words = set(re.findall(r"\w+", source))
    limits = named = others = ""
    for package, line in sorted({*_by_calls(nodes), *_by_assignments(nodes, script, words)}):
        if package == "sys":
            limits += f"\n{line}\n"
        elif package in words:
            named += f"\n{line}\n"
        else:
            others += f"\nif {imported('importlib.util', 'find_spec')}({package!r}): {line}\n"
    return Settings(limits, named, others)


def _by_calls(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    named = {getattr(node, "attr", None) or getattr(node, "name", None) for node in nodes}
    named.update(node.id for node in nodes if isinstance(node, ast.Name))
    for setter in _SETTERS:
        if named & {setter.function, setter.also_through} and setter.module in sys.modules:
            arguments = setter.arguments(sys.modules[setter.module])
            yield setter.module, f"{imported(setter.module, setter.function)}({arguments})"


def _by_assignments(
    nodes: list[ast.AST], script: dict[str, Any], words: set[str]
) -> Iterator[tuple[str, str]]:
    """Such as `torch.backends.cudnn.benchmark = True` and, of `mpmath`, `mp.dps = 50`."""
    origins: dict[str, tuple[str, list[str]]] = {
        name: (v.__name__, []) for name, v in script.items() if is_a(v, ModuleType)
    }
    imports: list[ast.stmt] = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    for each in statements_of(ast.Module(imports, [])):  # which spells out a star
        if isinstance(each, ast.ImportFrom) and each.module in sys.modules:
            origins |= {a.asname or a.name: (each.module, [a.name]) for a in each.names}
    for node in nodes:
        if not (isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)):
            continue
        root, *attributes = ast.unparse(node).split(".")
        if root not in origins or users_source(origins[root][0]):
            continue
        module, path = origins[root][0], [*origins[root][1], *attributes]
        value: Any = sys.modules[module]
        for attribute in path:
            value = getattr(value, attribute, ...)
        package, literals = module.partition(".")[0], Literals()
        is_plain = value is None or type(value) in (bool, int, float, str)
        if not is_plain or (names_a_secret(node.attr) and package not in words):
            continue
        literals.note_secrets({node.attr: value})
        try:
            yield package, f"{imported(module, '.'.join(path))} = {literals.expression(value)}"
        except Unwritable as error:
            if package in words:
                raise InputError(
                    f"This script sets {ast.unparse(node)}, which is {error}. "
                    "Read it from an environment variable, or set it in a `setup`."
                ) from None
