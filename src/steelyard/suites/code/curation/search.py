"""Finds a task's heavy input: the costliest that its correct solutions survive."""

from collections.abc import Iterable, Sequence
from math import inf
from statistics import geometric_mean
from typing import NamedTuple

from steelyard.suites.code.curation.trial_inputs import (
    Bounds,
    Generator,
    Hung,
    TooSlow,
    TrialInput,
    TrialInputs,
    Unusable,
)
from steelyard.suites.code.efficiency.counting import Profiler
from steelyard.suites.code.efficiency.workbench import Program, Run

_SCALES = [1 << power for power in range(63)]
_LAST_FIRST_SCALE = 64
# A loop that draws until it has two distinct values never ends at scale 1, and is sound above it.
_SPARE_HANGS = 1
_PROBE_SCALE, _PROBE_SOLUTIONS = 512, 3
# If more disagree with the task's own solution, the input is likelier at fault than they are.
_MOST_WRONG = 0.25
_WORTH_A_WRONG_SOLUTION = 10
_LEAST_S = 1e-6


class Entrant(NamedTuple):
    program: Program
    copies: int


class Survived(NamedTuple):
    input: TrialInput
    runs: dict[str, Run]
    """By the program's key. One with a failure is wrong on this input."""
    no_larger: str = ""

    @property
    def worth(self) -> float:
        """The geometric mean, so that one slow solution cannot hide that the rest end early."""
        times_s = [max(run.call_s or 0, _LEAST_S) for run in self.runs.values() if not run.failure]
        discount = _WORTH_A_WRONG_SOLUTION if len(times_s) < len(self.runs) else 1
        return geometric_mean(times_s) / discount


class Search:
    def __init__(
        self, profiler: Profiler, inputs: TrialInputs, entrants: Sequence[Entrant], bounds: Bounds
    ) -> None:
        self._profiler, self._inputs, self._bounds = profiler, inputs, bounds
        self._entrants = list(entrants)
        self.faults: dict[str, str] = {}
        """Why a generator gave no input, by its name."""

    def promising_first(self, generators: Iterable[Generator]) -> list[Generator]:
        """By a few solutions' time at one small scale."""

        def promise(generator: Generator) -> float:
            try:
                made = self._inputs.make(generator, _PROBE_SCALE)
                return self._survived(made, self._entrants[:_PROBE_SOLUTIONS]).worth
            except Unusable as error:
                return inf if isinstance(error, TooSlow) else 0

        return sorted(generators, key=promise, reverse=True)

    def costliest(self, generators: Iterable[Generator], enough: int) -> Survived | None:
        """Stops once `enough` of the generators have given an input."""
        best = None
        for generator in generators:
            if found := self._largest_survived(generator):
                best = found if best is None or found.worth > best.worth else best
                if not (enough := enough - 1):
                    break
        return best

    def _largest_survived(self, generator: Generator) -> Survived | None:
        made, fault = self._doubled(generator)
        while made:
            try:
                return self._survived(made[-1], self._entrants)._replace(no_larger=fault)
            except Unusable as error:
                fault = f"at scale {made.pop().scale}, {error}"
        self.faults[generator.name] = fault
        return None

    def _doubled(self, generator: Generator) -> tuple[list[TrialInput], str]:
        """The first scales may be too small for the contract, so a failure there is passed over."""
        made: list[TrialInput] = []
        fault, hangs = "", 0
        for scale in _SCALES:
            try:
                made.append(self._inputs.make(generator, scale))
                fault = ""
            except Unusable as error:
                if not (made and fault):  # the first failure above the last input says most
                    fault = f"at scale {scale}, {error}"
                hangs += isinstance(error, Hung)
                if scale >= _LAST_FIRST_SCALE or isinstance(error, TooSlow) or hangs > _SPARE_HANGS:
                    break
            if scale > _PROBE_SCALE and len({each.text for each in made[-3:]}) == 1:
                break  # it has stopped growing
        return made, fault

    def _survived(self, made: TrialInput, entrants: Sequence[Entrant]) -> Survived:
        runs: dict[str, Run] = {}
        spare = _MOST_WRONG * sum(each.copies for each in entrants)
        with self._profiler.profile(made.expected) as profile:
            for each in list(entrants):
                run = runs[each.program.key] = profile.native(each.program, self._bounds.stop_s)
                exhausted = run.failure and run.failure.kind in ("time", "memory")
                if exhausted or (run.call_s or 0) > self._bounds.time_limit_s:
                    # The likeliest to rule out the next input too.
                    self._entrants.sort(key=each.__ne__)
                    raise TooSlow("a solution passed --time-limit, or ran out of memory")
                if run.failure and (spare := spare - each.copies) < 0:
                    raise Unusable(
                        f"over {_MOST_WRONG:.0%} of the solutions disagree with the task's own"
                    )
        return Survived(made, runs)
