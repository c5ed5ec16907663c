"""In a worker: calls a published function, sync or async, in its own folder."""

import atexit
import inspect
import math
import os
import traceback
from collections.abc import Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any

from steelyard.core.errors import PlatformError, SteelyardError
from steelyard.core.program import declaration_of
from steelyard.engine.folders import WorkFolder
from steelyard.engine.loading import StoredSources
from steelyard.engine.plan import StoredProgram
from steelyard.store.home import Home

_ENGINE_FOLDER = os.path.dirname(__file__)
_MAX_TRACEBACK_CHARACTERS = 8000


@cache
def worker_home() -> Home:
    return Home()


@cache
def _sources() -> StoredSources:
    return StoredSources(worker_home().artifacts)


@cache
def _event_loop() -> Any:
    """One for the worker's life, so that a client made in `setup` works in every call."""
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def _finished(result: Any) -> Any:
    return _event_loop().run_until_complete(result) if inspect.iscoroutine(result) else result


class Stage:
    """A published program, loaded and set up."""

    def __init__(self, role: str, program: StoredProgram) -> None:
        self.title = f"The {role} {program.name}"
        self.needs = program.needs
        self._sources = _sources()
        try:
            self.function, self._namespace = self._sources.load(program)
            if setup := declaration_of(self.function).setup:
                _finished(setup())
        except SteelyardError:
            raise
        except BaseException as error:
            raise PlatformError(
                f"{self.title} could not be set up:\n{users_traceback(error)}"
            ) from None
        self.folder = WorkFolder(worker_home().artifacts)
        atexit.register(self.folder.close)

    def __call__(self, *arguments: Any) -> Any:
        self._sources.activate(self._namespace)
        self.folder.enter()
        return _finished(self.function(*arguments))

    def call_or_stop(self, subject: str, *arguments: Any) -> Any:
        """For a stage whose failure is never a score."""
        try:
            return self(*arguments)
        except SteelyardError:
            raise
        except BaseException as error:
            raise PlatformError(
                f"{self.title} failed{subject}:\n{users_traceback(error)}"
            ) from None

    def checked_metrics(self, subject: str, metrics: Any) -> dict[str, float]:
        if not isinstance(metrics, Mapping):
            raise PlatformError(f"{self.title} returned metrics that are not a dict{subject}.")
        checked = {}
        for name, value in metrics.items():
            if type(value) is not int and type(value) is not float:
                value = value.item() if hasattr(value, "item") else value
            if type(name) is not str or not isinstance(value, Real) or not math.isfinite(value):
                raise PlatformError(
                    f"{self.title} gave the metric {name!r} the value {value!r}{subject}. "
                    "A metric must be a finite number."
                )
            checked[name] = int(value) if isinstance(value, Integral) else float(value)
        return checked


def users_traceback(error: BaseException) -> str:
    """The traceback without the engine's own frames."""
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [
        frame
        for frame in trace.stack
        if not frame.filename.startswith((_ENGINE_FOLDER, "<frozen importlib"))
    ]
    return "".join(trace.format()).rstrip()[-_MAX_TRACEBACK_CHARACTERS:]
