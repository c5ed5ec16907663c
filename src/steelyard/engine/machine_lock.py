"""Keeps a store's other work off the machine while something is being timed."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from steelyard.engine.wire import IN_WORKER
from steelyard.store.home import Home
from steelyard.store.locks import locked, shared_or_exclusive


@contextmanager
def machine_to(home: Home, *, itself: bool) -> Iterator[None]:
    """Work that needs the machine to itself waits for all other work, and the other way round.

    A command that such work has started is part of it, and would wait for ever.
    """
    if IN_WORKER in os.environ:
        yield
        return

    def say_why() -> None:
        other = "another Steelyard command" if itself else "a timing"
        print(f"Waiting for {other} to finish.", file=sys.stderr, flush=True)

    with _machine(home, itself, say_why):
        yield


def machine_in_turn(home: Home, *, itself: bool) -> ExitStack:
    """For a cluster's worker, whose work never lets up: whoever waits keeps newcomers out."""
    with ExitStack() as held, locked(home.locks / "turnstile"):
        held.enter_context(_machine(home, itself, lambda: None))
        return held.pop_all()


def _machine(home: Home, itself: bool, waiting: Callable[[], None]) -> AbstractContextManager[None]:
    return shared_or_exclusive(home.locks / "machine", exclusive=itself, before_waiting=waiting)
