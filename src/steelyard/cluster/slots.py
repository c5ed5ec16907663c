"""On a worker: the slots that tasks run in, each with its device and its warm processes."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from steelyard.engine.pool import Pool

_IDLE_S = 120.0
_RUNS_IN_A_SLOT = 3
_PRELOADED = (
    "steelyard.engine.reducing",
    "steelyard.suites.code.benchmark",
    "pydantic.type_adapter",
)


class _Slot:
    def __init__(self, environment: dict[str, str], most_runs: int) -> None:
        self.environment, self._most_runs = environment, most_runs
        self.pools: dict[str, tuple[Pool, float]] = {}
        """By run, the last used last."""
        self._spare: Pool | None = None

    def pool_for(self, run: str) -> Pool:
        pool, _ = self.pools.pop(run, (None, 0))
        if pool is None:
            while len(self.pools) >= self._most_runs:
                self.pools.pop(next(iter(self.pools)))[0].close()
            pool, self._spare = self._spare or Pool(1, self.environment), None
        self.pools[run] = pool, time.monotonic()
        return pool

    def keep_a_spare(self) -> None:
        """A process that has run nothing yet, so that the next run need not wait for one."""
        if self._spare is None:
            self._spare = Pool(1, self.environment)
            if worker := self._spare.borrow(wait=True):
                worker.preload(_PRELOADED)
                self._spare.give_back(worker)


class Slots:
    def __init__(self, count: int, devices: Sequence[str], environment: dict[str, str]) -> None:
        """A process may fill its device, so a slot that has one keeps only one run's."""
        self._free = [
            _Slot(environment | {"CUDA_VISIBLE_DEVICES": devices[n % len(devices)]}, 1)
            if devices
            else _Slot(environment, _RUNS_IN_A_SLOT)
            for n in range(count)
        ]
        self._count = count
        self._ended: dict[str, float] = {}
        self._changed = threading.Condition()

    @contextmanager
    def pool_for(self, run: str) -> Iterator[Pool]:
        with self._changed:
            self._changed.wait_for(lambda: self._free)
            slot = min(self._free, key=lambda each: (run not in each.pools, len(each.pools)))
            self._free.remove(slot)
        try:
            pool = slot.pool_for(run)
            yield pool
            slot.pools[run] = pool, time.monotonic()
        finally:
            with self._changed:
                self._free.append(slot)
                self._changed.notify()

    def if_idle(self, work: Callable[[], object]) -> bool:
        """No task starts meanwhile. False if one is running."""
        with self._changed:
            if is_idle := len(self._free) == self._count:
                work()
        return is_idle

    def tidy(self, ended: str | None = None) -> None:
        """End the processes of runs that are over, or seem to be."""
        now, closing = time.monotonic(), []
        with self._changed:
            self._ended = {run: at for run, at in self._ended.items() if now - at < _IDLE_S}
            self._ended |= {ended: now} if ended else {}
            for slot in self._free:
                for run, (pool, used_at) in list(slot.pools.items()):
                    if run in self._ended or now - used_at > _IDLE_S:
                        del slot.pools[run]
                        closing.append(pool)
                if not slot.pools:
                    slot.keep_a_spare()
        for pool in closing:
            pool.close()
