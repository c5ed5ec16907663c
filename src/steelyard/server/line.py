"""Which of a server's evaluations run now, and which wait their turn. One thread at a time."""

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple


class Demand(NamedTuple):
    """Evaluations wait only for others with the same, so no pool holds up another's work."""

    pools: frozenset[str]
    is_fed: bool
    """Whether a model's answers are still to come. Its workers are then idle much of the time."""


class Line:
    """It holds evaluations' ids."""

    def __init__(self, most_running: int) -> None:
        self.most_running = most_running
        self.waiting: dict[Demand, dict[str, None]] = {}
        """Oldest first."""
        self._running = Counter[Demand]()

    def join(self, demand: Demand, evaluation_id: str) -> None:
        self.waiting.setdefault(demand, {})[evaluation_id] = None

    def leave(self, demand: Demand, evaluation_id: str) -> None:
        del self.waiting[demand][evaluation_id]
        if not self.waiting[demand]:
            del self.waiting[demand]

    def admitted(self, staffed: Set[str]) -> Iterator[str]:
        """Each runs until `ended`. None starts while one of its pools has no workers."""
        for demand in [each for each in self.waiting if each.pools <= staffed]:
            while demand in self.waiting and self._running[demand] < self.most_running:
                self.leave(demand, first := next(iter(self.waiting[demand])))
                self._running[demand] += 1
                yield first

    def ended(self, demand: Demand) -> None:
        self._running -= Counter([demand])
