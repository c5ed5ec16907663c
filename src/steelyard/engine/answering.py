"""In a worker: runs a candidate on one input. Whatever it does wrong is that trial's answer."""

import os
import time
from pathlib import Path
from traceback import format_exception_only, walk_tb
from types import FrameType
from typing import Any

from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import to_json
from steelyard.core.stages import CandidateError, FailureKind
from steelyard.core.wording import shortened
from steelyard.engine.annotations import Signature, problems
from steelyard.engine.calling import Stage, users_traceback
from steelyard.engine.plan import StoredProgram
from steelyard.engine.wire import WORKER_NAME
from steelyard.engine.worker import is_disk_full
from steelyard.process.memory import PeakMeter

_MAX_MESSAGE_CHARACTERS = 1000


def failed(kind: FailureKind, message: str, traceback: str = "") -> str:
    """An `Answer.error`."""
    return to_json(CandidateError(kind, shortened(message, _MAX_MESSAGE_CHARACTERS), traceback))


class Candidate:
    def __init__(self, program: StoredProgram, started_in: str) -> None:
        self._stage = Stage("candidate", program, started_in)
        self._signature = Signature(self._stage.title, self._stage.function)
        self._memory = PeakMeter()
        self._started_in = started_in
        self._worker = os.environ.get(WORKER_NAME)
        origins = (file.origin for file in program.files.values() if not file.is_captured)
        self._is_at_home = os.path.isdir(started_in) and all(map(os.path.exists, origins))

    def answer(self, item_input: Any) -> Answer:
        request = self._signature.request(item_input)
        value = error = None
        self._stage.enter()
        self._memory.start()
        cpu_s, wall_s = time.process_time(), time.perf_counter()
        try:
            output = self._stage.call(request)
        except BaseException as raised:
            error = raised
        wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
        peak_bytes = self._memory.peak_bytes(wall_s)
        if self._worker and error is not None:
            self._refuse_if_lacking(error)
        failure = (
            _exception(error, self._started_in)
            if error is not None
            else self._overrun(wall_s, peak_bytes)
        )
        error = None  # its frames may hold a great deal of memory
        if failure is None:
            try:
                value = self._signature.output_json(output)
            except Exception as invalid:
                message = f"returned an invalid {type(output).__name__}: {problems(invalid)}"
                failure = failed("invalid_output", message)
        artifacts = self._stage.folder.collect()
        return Answer(value, failure, artifacts, wall_s, cpu_s, peak_bytes, worker=self._worker)

    def _refuse_if_lacking(self, error: BaseException) -> None:
        """What the user's machine has and a worker lacks is no fault of the candidate's."""
        where = f"{self._stage.title} cannot run on the worker {self._worker}"
        lacks_a_tool = (
            isinstance(error, FileNotFoundError)
            and _raiser(error).f_globals.get("__name__") == "subprocess"
        )
        if lacks_a_tool or isinstance(error, ImportError):  # also a driver or an optional package
            raise InputError(f"{where}: {error}. Install it there, and resume the evaluation.")
        if isinstance(error, KeyError) and _raiser(error).f_locals.get("self") is os.environ:
            raise InputError(
                f"{where}: the environment variable {error} is not set there. Start the worker "
                "with it, and resume the evaluation."
            )
        if isinstance(error, FileNotFoundError) and not self._is_missing_at_home(error):
            raise InputError(
                f"{where}: {error}. Only its source and the dataset's files travel, so put that "
                "file on the workers or into the dataset."
            )

    def _is_missing_at_home(self, error: FileNotFoundError) -> bool:
        """A worker that shares the user's folder may still lack what is outside it."""
        if not (self._is_at_home and isinstance(error.filename, str | os.PathLike)):
            return False
        path = Path(os.path.abspath(error.filename))
        return any(map(path.is_relative_to, (self._started_in, os.getcwd())))

    def _overrun(self, wall_s: float, peak_bytes: int | None) -> str | None:
        """The pool looks only now and then, so a brief overrun is caught here."""
        needs = self._stage.needs
        if needs.timeout_s and wall_s > needs.timeout_s:
            return failed("timeout", needs.too_slow)
        if needs.memory_mb and (peak_bytes or 0) > needs.memory_mb << 20:
            return failed("memory", needs.too_large)
        return None


def _raiser(error: BaseException) -> FrameType:
    *_, (frame, _) = walk_tb(error.__traceback__)
    return frame


def _exception(error: BaseException, started_in: str) -> str:
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str | os.PathLike):
        there = os.path.join(started_in, error.filename)
        if os.path.exists(there) and not os.path.exists(error.filename):
            raise InputError(
                f"The candidate works in a folder of its own, from which {error.filename} is out "
                f"of reach. Give its full path, {os.path.abspath(there)}, or load it in a `setup`."
            )
    if is_disk_full(error):
        raise error  # the machine's fault, so never a score
    kind: FailureKind = "memory" if isinstance(error, MemoryError) else "exception"
    message = "".join(format_exception_only(error)).strip()
    return failed(kind, message, users_traceback(error))
