"""Keeps an object in a process of its own, and calls its methods.

A local model lives there. Its libraries can then print to no standard output of ours, judging
workers are not forked from gigabytes of tensors, and Ctrl-C need not wait for native code.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from steelyard.core.errors import SteelyardError
from steelyard.core.wording import shortened
from steelyard.llm.faults import ModelError

_ENVIRONMENT = {
    "DISABLE_SAFETENSORS_CONVERSION": "1",  # or transformers asks the Hub to open a pull request
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OMP_WAIT_POLICY": "PASSIVE",  # threads that spin crawl while the judge shares their cores
    "VLLM_NO_USAGE_STATS": "1",
}


class ModelProcess:
    """The process and all that it started end with this object, or with this program."""

    def __init__(self, name: str, make: Callable[..., object], *arguments: object) -> None:
        self._name = name
        self._turn = threading.Lock()
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env=_ENVIRONMENT | dict(os.environ),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._end = weakref.finalize(self, _end, self._process, os.getpid())
        self._connection.send(name)
        self._exchange(make, arguments)

    def call(self, method: str, *arguments: object) -> Any:
        return self._exchange(method, arguments)

    def _exchange(self, target: object, arguments: tuple[object, ...]) -> Any:
        with self._turn:
            try:
                self._connection.send((target, arguments))
                answer = self._connection.recv()
            except (EOFError, OSError):
                self._end()
                raise ModelError(
                    f"The process that ran {self._name} ended with status "
                    f"{self._process.returncode}. It may have run out of memory."
                ) from None
            except BaseException:
                self._end()  # or the next call would get this one's answer
                raise
        if isinstance(answer, SteelyardError):
            raise answer
        return answer


def _explained(name: str, cause: str) -> ModelError:
    if "trust_remote_code=True" in cause:
        return ModelError(
            f"{name} brings code of its own: read it, then allow it with --trust-remote-code."
        )
    if "gated repo" in cause:
        return ModelError(
            f"{name} is gated: accept its terms on the Hugging Face Hub, and set HF_TOKEN."
        )
    return ModelError(f"{name} could not be run: {shortened(' '.join(cause.split()), 400)}")


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # a forked worker has a copy of the finalizer
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.killpg(0, signal.SIGKILL)


def _serve(connection: Connection) -> None:
    name = connection.recv()
    kept = None
    while True:
        target, arguments = connection.recv()
        try:
            if kept is None:
                kept, answer = target(*arguments), None
            else:
                answer = getattr(kept, target)(*arguments)
        except SteelyardError as error:
            answer = error
        except Exception as error:
            answer = _explained(name, f"{type(error).__name__}: {error}")
        connection.send(answer)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=(int(sys.argv[2]),), daemon=True).start()
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os.killpg(0, signal.SIGKILL)
