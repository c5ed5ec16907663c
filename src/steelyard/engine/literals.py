"""Writes a live value as a Python expression that makes an equal one."""

import copyreg
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

from steelyard.core import rebuilding
from steelyard.engine import notebook
from steelyard.engine.live_values import attributes_of, is_a, users_namespaces

MAX_CHARACTERS = 32_000_000

_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
# Narrower, as a program's own SORT_KEY and STOP_TOKEN are part of what it does.
_SECRET_VARIABLE = re.compile(
    "((API|ACCESS|PRIVATE|OPENAI|ANTHROPIC)[_-]?KEY|(ACCESS|API|AUTH|BEARER|GITHUB|HF)_?TOKEN"
    "|SECRET(_?KEY|_VALUE)?|PASSWORD|PASSWD|CREDENTIALS?)$",
    re.IGNORECASE,
)
# Under a name that does not settle it, such as `token`, these beginnings do.
_MAYBE_SECRET_VARIABLE = re.compile("(KEY|TOKEN|AUTH|AUTHORIZATION)$", re.IGNORECASE)
_SECRET_BEGINNINGS = ("Bearer ", "sk-", "hf_", "gsk_", "ghp_", "github_pat_", "AIza")
_SHORTEST_SECRET = 8
_MOST_SETTINGS = 100


class Unwritable(Exception):
    """The message says what the value is."""


class HoldsSecret(Unwritable):
    pass


def reason(error: Exception, advice: str) -> tuple[str, str]:
    """What a value that could not be written is, and what to do about it."""
    if isinstance(error, HoldsSecret):
        advice = "Read it from an environment variable, or in a `setup`."
    is_told = isinstance(error, Unwritable)
    return str(error) if is_told else "or holds a value that contains itself", advice


def names_a_secret(variable: str) -> bool:
    return bool(_SECRET_VARIABLE.search(variable))


def _is_secret(name: str, value: str) -> bool:
    looks_like_one = value.startswith(_SECRET_BEGINNINGS) and _MAYBE_SECRET_VARIABLE.search(name)
    return bool(looks_like_one) or names_a_secret(name)


def imported(module: str, name: str = "") -> str:
    return f"__import__('importlib').import_module({module!r}){name and '.'}{name}"


def importable(value: Any, name: str | None = None) -> bool:
    """Whether another process finds it under its module and qualified name."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    name = name or getattr(value, "__qualname__", None)
    if module is None or module.__name__ == "__main__" or not isinstance(name, str):
        return False
    try:
        return attrgetter(name)(module) is value
    except AttributeError:
        return False


def _undefined(value: Any) -> str:
    raise Unwritable("a function or class of the script")


def _with_settings(variables: Mapping[Any, Any], depth: int) -> Iterator[Mapping[Any, Any]]:
    """The variables, and the small tables and objects in them, such as `config` and `args`."""
    yield variables
    for value in list(variables.values()) if depth else ():
        table = value if type(value) is dict else attributes_of(value)
        if len(table) <= _MOST_SETTINGS and not is_a(value, ModuleType):
            yield from _with_settings(table, depth - 1)


class Literals:
    """`define` gives the name of a function or class that cannot be imported.

    No text is written that holds a secret of the environment or of the user's variables. One
    that is typed into the script, or into `source`, is only a part of the program.
    """

    def __init__(self, define: Callable[[Any], str] = _undefined, source: str = "") -> None:
        self._define = define
        self._characters = 0
        self._secrets = {
            value: name
            for name, value in os.environ.items()
            if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
        }
        script = vars(sys.modules["__main__"])
        self._typed = source + notebook.text_of(script)
        self._held_secrets: dict[str, str] = {}
        running = (frame.f_locals for frame in notebook.users_frames())
        for variables in *(namespace for _, namespace in users_namespaces()), *running:
            for table in _with_settings(variables, depth=2):
                self.note_secrets(table)

    def note_secrets(self, variables: Mapping[Any, Any]) -> None:
        for name, value in variables.items():
            is_text = type(name) is type(value) is str and len(value) >= _SHORTEST_SECRET
            if is_text and _is_secret(name, value) and value not in self._typed:
                self._held_secrets[value] = name

    def expression(self, value: Any) -> str:
        kind = type(value)
        if kind in (str, bytes):
            self._characters += len(value)
        self._characters += 4
        if self._characters > MAX_CHARACTERS:
            self._characters = 0
            raise Unwritable(f"over the limit of {MAX_CHARACTERS:,} characters as source")
        if kind is str:
            return self._text(value)
        if kind is bytes and any(
            os.fsencode(secret) in value for secret in (*self._secrets, *self._held_secrets)
        ):
            return f"__import__('os').fsencode({self._text(os.fsdecode(value))})"
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if kind is int and value.bit_length() > 10_000:
            return hex(value)
        if value is None or value is ... or kind in (bool, int, float, bytes):
            return repr(value)
        if kind is list:
            return f"[{', '.join(map(self.expression, value))}]"
        if kind is tuple:
            return f"({''.join(f'{self.expression(item)}, ' for item in value)})"
        if kind is dict:
            self.note_secrets(value)
            entries = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(entries)}}}"
        if kind in (set, frozenset):
            return f"{kind.__name__}([{', '.join(sorted(map(self.expression, value)))}])"
        return self._object(value)

    def _text(self, text: str) -> str:
        """A secret from the environment is read from there again, and never stored."""
        for secret, name in self._secrets.items():
            if secret in text:
                parts = ", ".join(map(self._text, text.split(secret)))
                return f"__import__('os').environ[{name!r}].join([{parts}])"
        for secret, name in self._held_secrets.items():
            if secret in text:
                raise HoldsSecret(f"or holds the secret in `{name}`, which is never stored")
        return ascii(text)

    def _object(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            return imported(value.__name__)
        if value is type(None):
            return "type(None)"
        if importable(value):
            return imported(value.__module__, value.__qualname__)
        if isinstance(value, FunctionType | type):
            return self._define(value)
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            parts: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            raise Unwritable(f"or holds a {type(value).__name__}, which cannot be copied") from None
        if isinstance(parts, str):
            named = importable(value, parts)
            return imported(value.__module__, parts) if named else self._define(value)
        listed = [*parts[:3], *(None if each is None else list(each) for each in parts[3:5])]
        arguments = ", ".join(map(self.expression, listed))
        return f"{imported(rebuilding.__name__, 'rebuilt')}({arguments})"
