"""Asks Python's own parser about text, with no exception and no warning."""

import ast
import warnings

_FILENAME = "<reply>"
_REFUSALS = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)


def parsed(source: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source, _FILENAME).body
    except _REFUSALS:
        return None


def compile_error(source: str) -> str | None:
    """Why a program does not compile, or None if it does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, _FILENAME, "exec", dont_inherit=True)
    except SyntaxError as error:
        return f"{error.msg}, on its line {error.lineno}" if error.lineno else error.msg
    except (RecursionError, MemoryError):
        return "it is nested too deeply"
    except _REFUSALS as error:
        return str(error)
    return None
