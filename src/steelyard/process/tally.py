"""The instructions of one sandboxed child, learnt from outside it."""

import time

from steelyard.process import counters
from steelyard.process.cachegrind import Log
from steelyard.process.child import Child

_SETTLING_S = 0.0002


class HardwareTally:
    def __init__(self, child: Child) -> None:
        while child.wants_cpu():  # so that every count starts at the same place
            time.sleep(_SETTLING_S)
        self._counter = counters.Counter(child.pid, counters.INSTRUCTIONS)

    def total(self) -> int | None:
        return self._counter.read()

    def close(self) -> None:
        self._counter.close()


class SimulatedTally:
    """Just before each child, the server forks one that ends at once, and so logs the start."""

    def __init__(self, child: Child, log: Log) -> None:
        self._child, self._log = child, log

    def total(self) -> int | None:
        counts = self._log.peek()
        places = [place for place, (pid, _) in enumerate(counts) if pid == self._child.pid]
        # Valgrind logs nothing after SIGKILL, so any line would be the child's own work.
        if len(places) != 1 or not places[0] or self._child.was_killed:
            return None
        (_, start), (_, end) = counts[places[0] - 1 : places[0] + 1]
        return end - start if end > start else None

    def close(self) -> None:
        self._log.forget_all_but_last()
