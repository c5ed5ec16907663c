"""Loads a Python program and answers calls of its functions. See docs/languages.md."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from enum import Enum
from types import CodeType, CoroutineType, ModuleType

MAX_DEPTH = 64

path = sys.argv[1]
requests, replies = open(3, "rb"), open(4, "wb")  # noqa: SIM115 - they last as long as the process
encode, decode, streams = json.dumps, json.loads, (sys.stdout, sys.stderr)


class Stopped(BaseException):
    """Its arguments are the reason and the detail."""


def compiled() -> CodeType:
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def load(name: str) -> ModuleType:
    import site

    site.setquit()
    sys.argv[:] = [path]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = path
    exec(compiled(), vars(module))
    return module


def find(module: ModuleType, wanted: str) -> Callable[..., object]:
    """A function at the top, or else a method of a class there."""

    def named(holder: object) -> list[str]:
        names = [name for name in vars(holder) if name.replace("_", "").lower() == wanted]
        return sorted(names, key=lambda name: name.startswith("_"))

    for name in named(module):
        if callable(found := getattr(module, name)) and not isinstance(found, type):
            return found  # type: ignore[no-any-return]
    for kind in list(vars(module).values()):
        if isinstance(kind, type) and kind.__module__ == module.__name__:
            for name in named(kind):
                if isinstance(vars(kind)[name], staticmethod | classmethod):
                    return getattr(kind, name)  # type: ignore[no-any-return]
                with suppress(TypeError):
                    return getattr(kind(), name)  # type: ignore[no-any-return]
    raise Stopped("missing function", "")


def call(function: Callable[..., object], arguments: list[object]) -> object:
    try:
        value = function(*arguments)
    except TypeError:
        import inspect

        try:
            inspect.signature(function).bind(*arguments)
        except TypeError as error:
            raise Stopped("wrong arguments", str(error)) from None
        except ValueError:  # it has no signature
            pass
        raise
    if isinstance(value, CoroutineType):
        import asyncio

        value = asyncio.run(value)
    return plain(value)


def plain(value: object, depth: int = 0) -> object:
    if depth > MAX_DEPTH:
        raise Stopped("value that is not JSON", "it is nested too deeply")
    if isinstance(value, Enum):
        return value.name
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, Mapping):
        return {as_key(plain(key)): plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, Set):
        try:
            value = sorted(value)
        except TypeError:
            value = sorted(value, key=repr)
    if isinstance(value, Iterable):
        return [plain(each, depth + 1) for each in value]
    if type(value).__module__ in ("decimal", "fractions"):
        return float(value)  # type: ignore[arg-type]
    if type(value).__module__ == "program" and hasattr(value, "__dict__"):
        return plain({k: v for k, v in vars(value).items() if not k.startswith("_")}, depth)
    raise Stopped("value that is not JSON", f"it is a {type(value).__name__}")


def as_key(key: object) -> str:
    return key if isinstance(key, str) else encode(key)


def attempt(action: Callable[..., object], *arguments: object) -> dict[str, object]:
    try:
        return {"value": action(*arguments)}
    except Stopped as stop:
        return {"stopped": stop.args[0], "detail": stop.args[1]}
    except MemoryError:
        return {"stopped": "memory"}
    except SystemExit:
        raise
    except BaseException as error:
        bases = " ".join(base.__name__ for base in type(error).__mro__[1:-1])
        raised = {"type": type(error).__name__, "message": str(error), "details": {"bases": bases}}
        return {"raised": raised}


def changed(before: list[object], after: list[object]) -> dict[int, object]:
    """One that has no JSON form any more is null."""
    left = (attempt(plain, each).get("value") for each in after)
    return {place: new for place, new in enumerate(left) if not is_same(before[place], new)}


def is_same(old: object, new: object) -> bool:
    try:
        return old == new or encode(old) == encode(new)  # NaN is not equal to itself
    except ValueError:
        return False


def send(reply: dict[str, object]) -> None:
    for stream in streams:
        with suppress(ValueError):  # the program has closed it
            stream.flush()
    try:
        line = encode(reply)
    except ValueError as error:
        line = encode({"stopped": "value that is not JSON", "detail": str(error)})
    replies.write(line.encode() + b"\n")
    replies.flush()


def check() -> None:
    try:
        compiled()
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        sys.exit(f"{type(error).__name__}: {error}")


def serve() -> None:
    send({})
    if (request := decode(requests.readline())) is None:
        if "value" not in (reply := attempt(load, "__main__")):
            send(reply)
        return
    found = attempt(lambda: find(load("program"), request[0]))
    function = found.pop("value", None)
    send(found)
    for line in requests:
        reply = attempt(call, function, arguments := decode(line))
        if "stopped" not in reply:
            reply["changed"] = changed(decode(line), arguments)
        send(reply)


if __name__ == "__main__":
    check() if "--check" in sys.argv else serve()
