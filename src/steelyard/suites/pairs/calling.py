"""Calls a built program's functions through its driver, or runs it whole.

docs/languages.md describes the requests and replies.
"""

import json
import signal
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.errors import PlatformError
from steelyard.core.wording import printable, shortened
from steelyard.process.building import Lacking
from steelyard.process.confined import (
    TOO_MUCH_OUTPUT,
    Confined,
    Confinement,
    Invocation,
    confined,
)
from steelyard.process.group import OUT_OF_MEMORY
from steelyard.process.scratch import Scratch
from steelyard.process.watch import Overrun
from steelyard.suites.pairs.driver import Function
from steelyard.suites.pairs.parsing import folded

TIMEOUT, MEMORY, CRASH, OUTPUT = "timeout", "memory", "crash", "too much output"
MISSING, WRONG_ARGUMENTS, NOT_JSON = "missing function", "wrong arguments", "value that is not JSON"
BROKEN_TEXT = "a string is not valid Unicode"

_START_LIMIT_S = 30.0
_LEAST_LOAD_LIMIT_S = 2.0
_KEPT_CHARACTERS = 2000


class Raised(Struct):
    type: str
    message: str = ""
    details: dict[str, str] = {}
    """Such as `parameter`, or `bases`: the types that it derives from, with spaces between."""


class Outcome(Struct):
    value: Any = None
    """JSON data. None if it raised or stopped."""
    raised: Raised | None = None
    stopped: str | None = None
    """One of the words at the top of this file."""
    printed: str = ""
    logged: bool = False
    """Whether it wrote to standard error."""
    changed: dict[str, Any] | None = None
    """The arguments that it changed, as it left them, by position. None if the driver is silent."""
    moved: list[str] = []
    """The positions of those that it took over, so that its caller can see no change in them."""
    effects: list[str] = []
    """Attempts seen from outside: fs:r, fs:w, net and proc."""
    detail: str = ""
    """More about why it stopped."""
    loaded: bool = True
    """False if the program never got as far as the call."""


class _Reply(Struct, forbid_unknown_fields=True):
    value: Any = None
    changed: dict[str, Any] | None = None
    moved: list[str] = []
    raised: Raised | None = None
    stopped: (
        Literal["memory", "crash", "missing function", "wrong arguments", "value that is not JSON"]
        | None
    ) = None
    detail: str = ""


class Program:
    def __init__(
        self,
        command: Invocation,
        rules: Confinement,
        *,
        driven: bool,
        unfit: Mapping[Function, str],
    ) -> None:
        """`unfit` says why the compiler refused to call some functions with JSON data."""
        self._command, self._rules, self._driven, self._unfit = command, rules, driven, unfit

    def call_each(
        self, function: Function, inputs: list[list[Any]], limit_s: float = 5, *, once: bool = False
    ) -> list[Outcome]:
        """In one fresh process, and on in another after a call that hangs or dies.

        With `once`, such a call is the last. What the program attempts as it loads counts as an
        effect of the first call.
        """
        if not self._driven:
            raise Lacking("its profile has no driver that calls functions")
        function = Function(folded(function.name), function.arity)
        if function in self._unfit:
            return [Outcome(stopped=WRONG_ARGUMENTS, detail=self._unfit[function]) for _ in inputs]
        outcomes: list[Outcome] = []
        while (left := inputs[len(outcomes) :]) and not (once and outcomes):
            with self._started() as process:
                loaded, alive = _ask(process, function, max(limit_s, _LEAST_LOAD_LIMIT_S))
                if loaded.stopped or loaded.raised or not alive:
                    return outcomes + [_not_loaded(loaded) for _ in left]
                earlier = loaded.effects
                for arguments in left:
                    outcome, alive = _ask(process, arguments, limit_s)
                    effects = sorted({*earlier, *outcome.effects})
                    changed = outcome.changed and _changed_in_value(outcome.changed, arguments)
                    outcomes.append(replace(outcome, effects=effects, changed=changed))
                    earlier = []
                    if not alive:
                        break
        return outcomes

    def run_whole(self, stdin: str, limit_s: float = 5) -> Outcome:
        """Its own main. To end with a status other than 0 is a crash."""
        with self._started(stdin.encode(errors="replace")) as process:
            outcome = _outcome(process, _ending(process, limit_s))
        # Without a driver, the runtime's own doings cannot be told from the program's.
        return outcome if self._driven else replace(outcome, effects=[])

    @contextmanager
    def _started(self, stdin: bytes = b"") -> Iterator[Confined]:
        command = self._command._replace(stdin=stdin)
        with closing(Scratch()) as scratch, confined(command, self._rules, scratch) as process:
            if self._driven:  # none of the program has run yet, so a failure is ours
                ready, alive = _answer(process, _START_LIMIT_S)
                if ready.stopped or not alive:
                    raise PlatformError(f"A driver did not start: {ready.detail or ready.stopped}")
            yield process


def _changed_in_value(changed: dict[str, Any], arguments: list[Any]) -> dict[str, Any]:
    """A driver may go by the text, in which the order of keys and the sign of zero show."""
    given = {str(position): each for position, each in enumerate(arguments)}
    return {at: each for at, each in changed.items() if given.get(at, each) != each}


def _ending(process: Confined, limit_s: float) -> _Reply | Outcome:
    process.send(b"null\n")
    try:
        process.run(limit_s)
    except Overrun as overrun:
        return _overran(overrun)
    if process.replies:
        return _next_reply(process) or _garbled()
    return _died(process) if process.exit_code else _Reply()


def _ask(process: Confined, request: Any, limit_s: float) -> tuple[Outcome, bool]:
    process.send(json.dumps(request).encode() + b"\n")
    return _answer(process, limit_s)


def _answer(process: Confined, limit_s: float) -> tuple[Outcome, bool]:
    """Also whether the process is fit for another request."""
    try:
        process.run(limit_s, until=lambda: b"\n" in process.replies)
    except Overrun as overrun:
        return _outcome(process, _overran(overrun)), False
    if b"\n" not in process.replies:
        return _outcome(process, _died(process)), False
    reply = _next_reply(process) or _garbled()
    return _outcome(process, reply), reply.stopped not in (CRASH, MEMORY)


def _next_reply(process: Confined) -> _Reply | None:
    line = process.replies.partition(b"\n")[0]
    del process.replies[: len(line) + 1]
    try:
        reply = msgspec.convert(json.loads(line), _Reply)
    except (json.JSONDecodeError, UnicodeError, msgspec.ValidationError):
        return None
    except (ValueError, RecursionError) as error:
        return _Reply(stopped="value that is not JSON", detail=str(error))
    try:
        json.dumps([reply.value, reply.changed], ensure_ascii=False).encode()
    except UnicodeError:
        return _Reply(stopped="value that is not JSON", detail=BROKEN_TEXT)
    return reply


def _garbled() -> _Reply:
    return _Reply(stopped="crash", detail="it wrote to its driver's channel")


def _overran(overrun: Overrun) -> Outcome:
    caps = {OUT_OF_MEMORY: MEMORY, TOO_MUCH_OUTPUT: OUTPUT}
    stopped = caps.get(str(overrun), CRASH) if overrun.what == "cap" else TIMEOUT
    return Outcome(stopped=stopped, detail=f"it {overrun}")


def _died(process: Confined) -> Outcome:
    code = process.exit_code or 0
    cause = f"died of {signal.strsignal(-code)}" if code < 0 else f"ended with status {code}"
    said = process.errors.decode(errors="replace").strip()
    return Outcome(stopped=CRASH, detail=f"it {cause}: {said}" if said else f"it {cause}")


def _not_loaded(loaded: Outcome) -> Outcome:
    """What a program raises before any call is not that call's answer."""
    raised = loaded.raised
    detail = f"loading it raised {raised.type}: {raised.message}" if raised else loaded.detail
    stopped = loaded.stopped or CRASH
    return Outcome(stopped=stopped, effects=list(loaded.effects), detail=detail, loaded=False)


def _outcome(process: Confined, reply: _Reply | Outcome) -> Outcome:
    printed, logged = process.printed.decode(errors="replace"), bool(process.errors)
    process.printed.clear()
    process.errors.clear()
    if raised := reply.raised:
        details = {_kept(name): _kept(text) for name, text in raised.details.items()}
        raised = Raised(_kept(raised.type), _kept(raised.message), details)
    return Outcome(
        value=None if raised or reply.stopped else reply.value,
        raised=raised,
        stopped=reply.stopped,
        printed=printed,
        logged=logged,
        changed=None if reply.stopped else reply.changed,
        moved=reply.moved,
        effects=sorted(process.take_effects()),
        detail=_kept(reply.detail),
    )


def _kept(text: str) -> str:
    return printable(shortened(text, _KEPT_CHARACTERS))
