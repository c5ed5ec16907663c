"""Takes one task's right samples to their places among its references."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.code.efficiency.counting import Profile, Profiler, Uncountable
from steelyard.suites.code.efficiency.dataset import HeavyTask
from steelyard.suites.code.efficiency.dps import NO_MATCH, ceiling_of, matching_index
from steelyard.suites.code.efficiency.workbench import Program, Run, Unscorable, program_from
from steelyard.suites.code.expected import Expected, judge_digest
from steelyard.suites.code.extraction import without_examples
from steelyard.suites.code.tasks import load_task, store_task

_SURELY_SLOWER = 2.0
_LEAST_PATIENCE_S = 0.25


class Placed(Struct, frozen=True):
    outcome: str
    """`matched`, `too_slow`, `uncountable`, or how it failed on the heavy input."""
    cluster: int = NO_MATCH
    instructions: int | None = None
    cpu_s: float | None = None
    peak_memory_bytes: int | None = None
    cause: str | None = None


@contextmanager
def placing(
    profiler: Profiler, home: Home, task_digest: str, heavy: HeavyTask, limit_s: float
) -> Iterator["Placing"]:
    with profiler.profile(_expected(profiler, home, task_digest, heavy)) as profile:
        yield Placing(profile, heavy, limit_s)


def _expected(profiler: Profiler, home: Home, task_digest: str, heavy: HeavyTask) -> Expected:
    """The canonical solution's answer or, if the input is too much for it, a reference's."""

    def choose() -> bytes:
        arguments = json.loads(home.artifacts.get(heavy.input_digest))
        task = replace(load_task(home, task_digest), base_input=[arguments], plus_input=[])
        others = (replace(task, prompt="", canonical_solution=each) for each in heavy.references)
        for each in task, *reversed(list(others)):
            with suppress(InputError):
                profiler.outputs.get(digest := store_task(home, each).digest, "base")
                return digest.encode()
        raise Unscorable("neither its solution nor any reference gives an answer on its input")

    key = digest_json("heavy", judge_digest(), task_digest, heavy.input_digest, heavy.references)
    found = home.cache.get_or_compute(
        key, choose, lambda it: home.artifacts.path(it.decode()).exists()
    )
    return profiler.outputs.get(found.decode(), "base")


class Placing:
    """References are counted only as far as some sample needs them, from the fastest up."""

    def __init__(self, profile: Profile, heavy: HeavyTask, limit_s: float) -> None:
        self.reference_counts: list[int | None] = [None] * len(heavy.references)
        self.wrong_references: list[int] = []
        """Those whose answer on the heavy input is not the expected one."""
        self._profile, self._heavy, self._limit_s = profile, heavy, limit_s

    def place_all(self, sources: list[str]) -> list[Placed]:
        """Samples are measured without their examples, unless they turn out to need them."""
        bare = {source: without_examples(source, self._heavy.entry_point) for source in sources}
        placed = self._places_of(bare.values())
        broken = {each for each, place in placed.items() if place.cause and place.outcome != "time"}
        as_given = self._places_of(
            source for source, program in bare.items() if program in broken and program != source
        )
        return [as_given.get(source, placed[bare[source]]) for source in sources]

    def count_every_reference(self) -> int:
        """Returns the most instructions that match any."""
        return max(ceiling_of(self._count_of(n)) for n in range(len(self.reference_counts)))

    def _places_of(self, sources: Iterable[str]) -> dict[str, Placed]:
        programs = {source: program_from(source) for source in sources}
        distinct = {program.key: program for program in programs.values()}
        # Other imports need another server, so those that share them go together.
        ordered = sorted(distinct.values(), key=lambda program: program.imports)
        costs = {program.key: self._cost(program) for program in ordered}
        placed = {key: self._placed(cost) for key, cost in costs.items()}
        return {source: placed[program.key] for source, program in programs.items()}

    def _cost(self, program: Program) -> Placed:
        profile = self._profile
        patience_s = self._limit_s if profile.cached(program) else self._patience_s
        native = profile.native(program, patience_s)
        try:
            if native.failure and native.failure.kind == "time" and patience_s < self._limit_s:
                if profile.is_above(program, self.count_every_reference(), None):
                    return Placed("too_slow")
                native = profile.native(program, self._limit_s)
            if native.failure:
                return Placed(native.failure.kind, cause=str(native.failure))
            spent: Any = {"cpu_s": native.call_s, "peak_memory_bytes": native.peak_memory_bytes}
            if self._seems_too_slow(program, native) and profile.is_above(
                program, self.count_every_reference(), native
            ):
                return Placed("too_slow", **spent)
            return Placed("matched", instructions=profile.count(program, native), **spent)
        except Uncountable as error:
            return Placed("uncountable", cause=f"was right natively, but {error}")

    def _placed(self, cost: Placed) -> Placed:
        if cost.instructions is None:
            return cost
        index = matching_index(cost.instructions, len(self.reference_counts), self._count_of)
        return replace(cost, outcome="too_slow" if index == NO_MATCH else "matched", cluster=index)

    def _seems_too_slow(self, program: Program, native: Run) -> bool:
        """Time only says when stopping early is worth a try. The count decides."""
        is_known = self._profile.cached(program) is not None
        return not is_known and native.process_s > _SURELY_SLOWER * self._slowest_s

    @cached_property
    def _patience_s(self) -> float:
        """Beyond this, counting up to the slowest reference is quicker than waiting."""
        factor = _SURELY_SLOWER * (1 + self._profile.meter.slowdown)
        patience_s = _LEAST_PATIENCE_S + factor * self._slowest_s
        return patience_s if 2 * patience_s < self._limit_s else self._limit_s

    @cached_property
    def _slowest_s(self) -> float:
        with suppress(Unscorable):
            return self._profile.native(self._reference(0), self._limit_s).process_s
        return self._limit_s

    def _reference(self, index: int) -> Program:
        """Without its examples, as a sample is, unless it needs them."""
        source = self._heavy.references[index]
        try:
            given = program_from(source)
        except (SyntaxError, ValueError, RecursionError):
            raise Unscorable(f"its reference {index} does not compile") from None
        bare = program_from(without_examples(source, self._heavy.entry_point))
        needs_them = bare.key != given.key and self._profile.native(bare, self._limit_s).failure
        return given if needs_them else bare

    def _count_of(self, index: int) -> int:
        if (count := self.reference_counts[index]) is None:
            count = self.reference_counts[index] = self._count_reference(index)
        return count

    def _count_reference(self, index: int) -> int:
        profile, program = self._profile, self._reference(index)
        if (count := profile.cached(program)) is not None:
            return count
        native = profile.native(program, 2 * self._limit_s)
        try:
            if not native.failure:
                return profile.count(program, native)
            if native.failure.kind == "wrong_answer":  # it still marks its cluster's cost
                self.wrong_references.append(index)
                return profile.count_unchecked(program, native)
        except Uncountable as error:
            raise Unscorable(f"its reference {index} {error}") from None
        raise Unscorable(f"its reference {index} failed: {native.failure.message}")
