"""Finds the programs that cannot tell their own text from a copy with other comments.

Such a program is *self-contained*: it cannot read its source or docstrings, and leaves no state
outside its own module. Copies of it share one verdict, and its base and plus tests can share a
process. The analysis errs towards "no", which costs only time. The sandbox never relies on it.
"""

import ast
import dis
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from steelyard.core.digests import digest_bytes
from steelyard.suites.code.harness import code_objects

PURE_MODULES = (
    "bisect",
    "cmath",
    "collections",
    "copy",
    "functools",
    "heapq",
    "itertools",
    "math",
    "operator",
    "re",
    "string",
    "typing",
)

_MAX_ANALYSED_CHARACTERS = 20_000
_FILENAME = "<sample>"
_IMPORT = dis.opmap["IMPORT_NAME"]
_REFUSED_OPCODES = frozenset(
    dis.opmap[name] for name in ("STORE_ATTR", "DELETE_ATTR", "MATCH_CLASS")
)
_ATTRIBUTE_OPCODES = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_HARMLESS_DUNDERS = frozenset({"__name__", "__module__", "__qualname__", "__annotations__"})
# Ways to reach an attribute by a computed name, to run text, or to touch the process's state.
_REFLECTIVE_BUILTINS = """
    eval exec compile getattr setattr delattr hasattr vars dir globals locals help open breakpoint
    input exit quit copyright credits license
"""
_REFLECTIVE_MEMBERS = """
    attrgetter methodcaller Formatter wraps update_wrapper register singledispatch
    singledispatchmethod get_type_hints ForwardRef evaluate_forward_ref overload final Scanner
    dataclass_transform no_type_check dispatch_table EXCLUDED_ATTRIBUTES cached_property
    total_ordering runtime_checkable
"""
# `str.format` follows attributes, as in "{0.__doc__}".
_REFLECTIVE_ATTRIBUTES = frozenset({"format", "format_map"})
_INNER_PREFIXES = ("_", "f_", "co_", "gi_", "cr_", "ag_", "tb_")
_BODIES = (ast.Module, ast.FunctionDef, ast.ClassDef)

warnings.filterwarnings("ignore", module=_FILENAME)


class Shape(NamedTuple):
    key: str
    """The same for two programs only if they must get the same verdict."""
    code: CodeType | None
    """A self-contained program, compiled. None for any other."""


def shape_of(source: str) -> Shape:
    if source.strip() and len(source) <= _MAX_ANALYSED_CHARACTERS:
        # What is wrong with a program is for its own process to find.
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
            code = _compiled(source)
            if all(map(_is_self_contained, code_objects(code))):
                return Shape(digest_bytes(ascii(_behaviour(code)).encode()), code)
    return Shape(digest_bytes(b"text" + source.encode(errors="surrogatepass")), None)


def line_at(code: CodeType, site: tuple[int, int]) -> int | None:
    """The line of an instruction, given as in `Failure.site`."""
    number, offset = site
    for found in list(code_objects(code))[number : number + 1]:
        for start, end, line in found.co_lines():
            if start <= offset < end:
                return line
    return None


def _compiled(source: str) -> CodeType:
    program: Any = source
    if '"""' in source or "'''" in source:
        program = ast.parse(source, _FILENAME)
        drop_docstrings(program)
    code: CodeType = compile(program, _FILENAME, "exec", dont_inherit=True, optimize=0)
    return code


def drop_docstrings(node: Any) -> None:
    if len(node.body) > 1 and ast.get_docstring(node, clean=False) is not None:
        del node.body[0]
    for inner in node.body:
        if isinstance(inner, _BODIES):
            drop_docstrings(inner)


def _is_self_contained(code: CodeType) -> bool:
    instructions = code.co_code
    operations = instructions[::2]
    # With more names than this, an instruction's argument would not fit in its one byte.
    if len(code.co_names) > 255 or not _REFUSED_OPCODES.isdisjoint(operations):
        return False
    position = -1
    while (position := operations.find(_IMPORT, position + 1)) >= 0:
        if code.co_names[instructions[2 * position + 1]] not in PURE_MODULES:
            return False
    # A constant set is rebuilt on its way to the sample, perhaps in another order.
    if frozenset in map(type, code.co_consts):
        return False
    if not any(_refused_global(name) or _refused_attribute(name) for name in code.co_names):
        return True
    # Only disassembly, which is slow, tells `re.compile` from `compile`.
    return not any(
        (_refused_attribute if each.opname in _ATTRIBUTE_OPCODES else _refused_global)(each.argval)
        for each in dis.get_instructions(code)
        if each.opcode in dis.hasname
    )


@lru_cache(maxsize=4096)
def _refused_global(name: str) -> bool:
    if name.startswith("__"):
        return name not in _HARMLESS_DUNDERS
    return name in _REFLECTIVE_BUILTINS.split() or name in _refused_members()


@lru_cache(maxsize=4096)
def _refused_attribute(name: str) -> bool:
    return (
        name.startswith(_INNER_PREFIXES)
        or name in _REFLECTIVE_ATTRIBUTES
        or name in _refused_members()
    )


@cache
def _refused_members() -> frozenset[str]:
    """Of the pure modules. Among them is every other module that they hold, as `typing.sys`."""
    modules = {
        name
        for module in PURE_MODULES
        for name, value in vars(import_module(module)).items()
        if isinstance(value, ModuleType) and name not in PURE_MODULES
    }
    return frozenset({*modules, *_REFLECTIVE_MEMBERS.split()})


def _behaviour(code: CodeType) -> tuple[Any, ...]:
    """All of a code object but its positions in the source."""
    constants = [[_behaviour(c)] if type(c) is CodeType else c for c in code.co_consts]
    return (
        (code.co_code, code.co_exceptiontable, constants, code.co_qualname, code.co_flags),
        (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
    )
