"""What `steelyard report` finds in some evaluations, before it takes any one form."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from steelyard.core.errors import InputError
from steelyard.engine.browsing import Browser, Intervals
from steelyard.engine.comparing import require_same_benchmark
from steelyard.engine.opened import Opened
from steelyard.engine.plan import StoredBenchmark
from steelyard.engine.results import Reference, results_from
from steelyard.report.pages.comparison import Contrast, contrast_of
from steelyard.report.pages.site import Site
from steelyard.report.pages.suite_view import Changes, SuiteView
from steelyard.store.database import Database

MAX_EVALUATIONS = 50


class FileSite(Site):
    """For a report on the given evaluations alone, which may come from exported files."""

    rows = 500
    is_file = True

    def __init__(
        self,
        database: Database,
        view_of: Callable[[StoredBenchmark], SuiteView],
        everyone: Sequence[Opened],
    ) -> None:
        super().__init__(Browser(database), view_of)
        self.everyone = list(everyone)

    def open(self, reference: str) -> Opened:
        return self.everyone[int(reference)]

    def name_of(self, opened: Opened) -> str:
        return str(self.everyone.index(opened))


class Group(NamedTuple):
    """The evaluations of one benchmark. The first is the baseline of the others."""

    members: list[Opened]
    intervals: dict[Opened, Intervals]
    contrasts: list[Contrast]
    within: dict[Opened, Changes]
    warnings: list[str]

    @property
    def unfinished(self) -> list[Opened]:
        return [each for each in self.members if not each.is_complete]


class Findings(NamedTuple):
    site: FileSite
    groups: list[Group]
    apart: list[str]
    """Why evaluations of benchmarks that share a name were not compared."""

    @property
    def regressions(self) -> list[str]:
        found = [each.regressions for group in self.groups for each in group.contrasts]
        found += [list(each.regressions) for group in self.groups for each in group.within.values()]
        return list(dict.fromkeys(name for names in found for name in names))

    @property
    def unfinished(self) -> list[Opened]:
        return [each for group in self.groups for each in group.unfinished]

    @property
    def compared(self) -> bool:
        """Whether something was, and nothing that should have been was not."""
        contrasts = [each for group in self.groups for each in group.contrasts]
        within = [each for group in self.groups for each in group.within.values()]
        if self.apart or any(each.says_nothing for each in contrasts):
            return False
        return bool(contrasts or within) and not any(each.says_nothing for each in within)


def opened_all(database: Database, references: Sequence[Reference]) -> list[Opened]:
    """As in `compare`, a candidate's version stands for its evaluation on the other's benchmark."""
    if not 1 <= len(references) <= MAX_EVALUATIONS:
        raise InputError(f"A report takes 1 to {MAX_EVALUATIONS} evaluations.")

    def opened(reference: Reference, preferred: str | None = None) -> Opened:
        if not isinstance(reference, str):
            return Opened(database, results_from(database, reference))
        return Browser(database).open(reference, preferred)

    everyone = list(map(opened, references))
    if len(everyone) == 2:
        for this, other in (0, 1), (1, 0):
            if everyone[this].benchmark.digest != (wanted := everyone[other].benchmark.digest):
                everyone[this] = opened(references[this], wanted)
    return everyone


def findings_of(site: FileSite) -> Findings:
    by_benchmark: dict[str, list[Opened]] = {}
    for each in site.everyone:
        by_benchmark.setdefault(each.benchmark.digest, []).append(each)
    by_name: dict[str, Opened] = {}
    apart = []
    for first, *_ in by_benchmark.values():
        try:
            require_same_benchmark(by_name.setdefault(first.benchmark.name, first), first)
        except InputError as error:
            apart.append(str(error))
    return Findings(site, [_group(site, members) for members in by_benchmark.values()], apart)


def _group(site: FileSite, members: list[Opened]) -> Group:
    complete = [each for each in members if each.is_complete]
    intervals, warnings = site.intervals(complete)
    contrasts = []
    for new in complete[1:] if members[0].is_complete else ():
        contrast = contrast_of(site, members[0], new)
        assert contrast
        contrasts.append(contrast)
    # A baseline's own changes are in the past.
    judged = members[1:] or members
    within = {each: found for each in judged if (found := site.changes(None, each))}
    return Group(
        members, dict(zip(complete, intervals or (), strict=True)), contrasts, within, warnings
    )
