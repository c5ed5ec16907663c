"""In a worker: calls one of Steelyard's own functions, for what only that machine can say or do."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, get_type_hints

import msgspec

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.engine.calling import worker_home
from steelyard.engine.wire import WORKER_NAME
from steelyard.store import trees
from steelyard.store.home import Home

Errand = Callable[[Any, Home], Any]

_MARK = digest_json("which cache this is")


def name_of(errand: Errand) -> str:
    return f"{errand.__module__}:{errand.__name__}"


def holder_of(worker: str, home: Home) -> str:
    """Names a worker with its cache. One that comes back with an empty cache has no builds."""
    mark = home.cache.get_or_compute(_MARK, lambda: os.urandom(4).hex().encode(), bool)
    return f"{worker}/{mark.decode()}"


def result_of(errand: Errand, text: str) -> tuple[Any, str]:
    """What it returned, and the worker, as `holder_of` names it."""
    result, worker = from_json(text)
    return msgspec.convert(result, get_type_hints(errand)["return"]), worker


class ErrandRunner:
    """Its settings name the function. It takes the argument as JSON."""

    def __init__(self, settings: bytes) -> None:
        module, _, name = settings.decode().partition(":")
        if not module.startswith("steelyard.suites."):
            raise InputError(f"{module} is no part of Steelyard's suites.")
        self._errand: Errand = getattr(import_module(module), name)

    def __call__(self, unit: bytes, note: object) -> bytes:
        kind, *_ = get_type_hints(self._errand).values()
        argument = msgspec.convert(from_json(trees.arrived(unit.decode(), worker_home())), kind)
        result = msgspec.to_builtins(self._errand(argument, worker_home()))
        return to_json([result, holder_of(os.environ[WORKER_NAME], worker_home())]).encode()
