"""In a worker: calls a published function, sync or async, in its own folder."""

import atexit
import importlib
import inspect
import math
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from numbers import Integral, Real
from typing import Any

from msgspec.structs import replace

from steelyard.core.errors import InputError, ProgramError, SteelyardError
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.program import declaration_of
from steelyard.engine.folders import WorkFolder
from steelyard.engine.loading import Namespace, StoredSources
from steelyard.engine.plan import Plan, StoredProgram
from steelyard.engine.wire import WORKER_NAME
from steelyard.store import trees
from steelyard.store.home import Home

_ENGINE_FOLDER = os.path.dirname(__file__)
_MAX_TRACEBACK_CHARACTERS = 8000


@cache
def worker_home() -> Home:
    return Home()


def plan_here(settings: bytes) -> Plan:
    """With the folders that it brings along in place."""
    plan = Plan.from_text(settings)
    if WORKER_NAME not in os.environ:
        return plan
    return replace(plan, settings=from_json(trees.arrived(to_json(plan.settings), worker_home())))


@cache
def _sources() -> StoredSources:
    return StoredSources(worker_home().artifacts.get)


@cache
def _event_loop() -> Any:
    """One for the worker's life, so that a client made in `setup` works in every call."""
    import asyncio

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop


def _finished(result: Any) -> Any:
    return _event_loop().run_until_complete(result) if inspect.iscoroutine(result) else result


@contextmanager
def _stopping(kind: type[SteelyardError], message: str) -> Iterator[None]:
    try:
        yield
    except SteelyardError:
        raise
    except BaseException as error:
        raise kind(f"{message}:\n{users_traceback(error)}") from None


def load(
    title: str, program: StoredProgram, started_in: str
) -> tuple[Callable[..., Any], Namespace]:
    with suppress(OSError):  # it may be gone by the time that an evaluation is resumed
        os.chdir(started_in)
    with _stopping(InputError, f"{title} could not be loaded"):
        return _sources().load(program)


def required_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """The first parameter, and the others that have no default."""
    parameters = list(inspect.signature(function).parameters.values())
    others = (each for each in parameters[1:] if each.kind <= each.POSITIONAL_OR_KEYWORD)
    return parameters[:1] + [each for each in others if each.default is each.empty]


class Stage:
    """A published program, loaded and set up."""

    def __init__(self, role: str, program: StoredProgram, started_in: str) -> None:
        self.title = f"The {role} {program.name}"
        self.needs = program.needs
        self._sources = _sources()
        self._prepared: tuple[Any, ...] = ()
        self.function, self._namespace = load(self.title, program, started_in)
        if setup := declaration_of(self.function).setup:
            with _stopping(ProgramError, f"The setup of the {role} {program.name} failed"):
                prepared = _finished(setup())
            if len(required_parameters(self.function)) > 1:
                self._prepared = (prepared,)
        # A candidate often reads a checkpoint or other files by a relative path.
        self.folder = WorkFolder(worker_home().outputs, started_in if role == "candidate" else None)
        atexit.register(self.folder.close)

    def enter(self) -> None:
        """Make this stage's modules and folder the current ones."""
        self._sources.activate(self._namespace)
        self.folder.enter()

    def call(self, *arguments: Any) -> Any:
        return _finished(self.function(*arguments, *self._prepared))

    def call_or_stop(self, subject: str, *arguments: Any) -> Any:
        """For a stage whose failure is never a score."""
        self.enter()
        try:
            return self.call(*arguments)
        except BaseException:
            with _stopping(ProgramError, f"{self.title} failed{subject}"):
                raise

    def checked_metrics(self, subject: str, metrics: Any) -> dict[str, float]:
        if not isinstance(metrics, Mapping):
            raise ProgramError(f"{self.title} returned metrics that are not a dict{subject}.")
        checked = {}
        for name, value in metrics.items():
            if type(value) is not int and type(value) is not float:
                value = value.item() if hasattr(value, "item") else value
            if type(name) is not str or not isinstance(value, Real) or not math.isfinite(value):
                raise ProgramError(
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
        if not frame.filename.endswith("contextlib.py")
        and not frame.filename.startswith((_ENGINE_FOLDER, "<frozen importlib", importlib.__file__))
    ]
    return "".join(trace.format()).rstrip()[-_MAX_TRACEBACK_CHARACTERS:]
