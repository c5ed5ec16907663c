"""One task's share of a curation: find its heavy input, and count its solutions on it."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from steelyard.store.home import Home
from steelyard.suites.code.curation.scaling import Scaling
from steelyard.suites.code.curation.search import Entrant, Search, Survived
from steelyard.suites.code.curation.selection import Measured
from steelyard.suites.code.curation.solutions import Solution
from steelyard.suites.code.curation.trial_inputs import Bounds, Generator, TrialInputs
from steelyard.suites.code.efficiency.counting import Profiler, Uncountable
from steelyard.suites.code.efficiency.workbench import Unscorable, program_from
from steelyard.suites.code.tasks import Task

_REPEATS = 5
_STRATEGIES_FOLLOWED = 2


class HeavyInput(Struct, frozen=True):
    generator: str
    scale: int
    digest: str
    """Of the artifact that holds the argument list, as JSON."""
    no_larger: str = ""
    """What ruled out the next scale, if anything did."""


class SetAside(Struct, frozen=True):
    """A solution that passes the tests, but has no count on the heavy input."""

    source: str
    copies: int
    cause: str


class Measurement(Struct, frozen=True):
    input: HeavyInput | None
    why_none: str
    solutions: list[Measured] = []
    set_aside: list[SetAside] = []
    faults: dict[str, str] = {}
    """Why a generator that was given made no input."""


def measure(
    profiler: Profiler,
    task: Task,
    solutions: Sequence[Solution],
    sources: Sequence[str],
    bounds: Bounds,
    seed: int,
) -> Measurement:
    """`sources` are the task's generators. With none, its own inputs are scaled."""
    bounds = bounds.beside([each.source for each in solutions])
    entrants = [Entrant(program_from(each.source), each.copies) for each in solutions]
    # Other imports need another server, so those that share them go together.
    entrants.sort(key=lambda each: each.program.imports)
    inputs = TrialInputs(profiler, task, bounds)
    search = Search(profiler, inputs, entrants, bounds)
    if sources:
        given = [inputs.generator(f"generator {n}", each) for n, each in enumerate(sources, 1)]
        found = search.costliest(given, len(given))
    else:
        scaling = Scaling(task.base_input, f"{seed} {task.task_id}")
        own = [Generator(str(s), partial(scaling.arguments, s)) for s in scaling.strategies()]
        found = search.costliest(search.promising_first(own), _STRATEGIES_FOLLOWED)
    faults = search.faults if sources else {}
    if found is None:
        causes = (f"{name}: {fault}" for name, fault in search.faults.items())
        cause = next(causes, "no argument has a type that scales, so it needs --generators")
        return Measurement(None, cause, faults=faults)
    digest = Home().artifacts.put(found.input.text.encode())
    heavy = HeavyInput(found.input.generator, found.input.scale, digest, found.no_larger)
    return Measurement(heavy, "", *_counted(profiler, found, entrants), faults)


def _counted(
    profiler: Profiler, found: Survived, entrants: Sequence[Entrant]
) -> tuple[list[Measured], list[SetAside]]:
    measured, set_aside = [], []
    with profiler.profile(found.input.expected) as profile:
        for program, copies in entrants:
            if (native := found.runs[program.key]).failure:
                set_aside.append(SetAside(program.source, copies, native.failure.message))
                continue
            repeats = 1 if profile.meter.simulates and program.self_contained else _REPEATS
            try:
                counts = [profile.count(program, native, again=n > 0) for n in range(repeats)]
                measured.append(Measured(program.source, copies, counts))
            except (Uncountable, Unscorable) as error:
                set_aside.append(SetAside(program.source, copies, str(error)))
    return measured, set_aside
