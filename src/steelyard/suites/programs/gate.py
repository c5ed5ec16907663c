"""Whether a run has regressed from a stored baseline."""

import math
import os
import re
from collections.abc import Iterator
from statistics import median
from typing import Literal, NamedTuple

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.results import Verdict
from steelyard.stats.ratios import Ratio, Series, relative_to, unpaired_ratios
from steelyard.suites.programs.against import OLD
from steelyard.suites.programs.manifest import REFERENCE
from steelyard.suites.programs.results import BenchmarkResult, ProgramResult, Results

GateMetric = Literal["time", "ratio", "instructions"]

_SAME_MACHINE_IF_EQUAL = ("cpu", "machine", "system", "logical_cpus")
_ROUNDING = 0.002
_FOLDERS = re.compile("/.*/")


class Gate(Struct, frozen=True, kw_only=True):
    metric: GateMetric | None = None
    """By default the ratio to the reference, and instructions too where both runs have them."""
    threshold: float = 0.10
    across_machines: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < math.inf:
            raise InputError(f"--threshold is {self.threshold}. Give a share, such as 0.1 for 10%.")


class Change(Struct, frozen=True):
    program: str
    """As BENCHMARK/PROGRAM."""
    metric: GateMetric
    old: float
    new: float
    ratio: float
    interval: tuple[float, float] | None
    verdict: Verdict


class Findings(Struct, frozen=True, kw_only=True):
    threshold: float
    changes: list[Change]
    lost: dict[str, str] = {}
    """Programs that vanished, broke or became blocked, with what happened."""
    skipped: dict[str, str] = {}
    notes: list[str] = []

    @property
    def regressions(self) -> list[str]:
        worse = (change.program for change in self.changes if change.verdict == "worse")
        return list(dict.fromkeys([*worse, *self.lost]))

    @property
    def says_nothing(self) -> bool:
        return not self.changes and not self.lost

    @property
    def doubtful(self) -> list[str]:
        """Programs that grew beyond the threshold, by no more than noise could explain."""
        unsettled = (change for change in self.changes if change.verdict == "inconclusive")
        return [change.program for change in unsettled if change.ratio > 1 + self.threshold]

    @property
    def is_clear(self) -> bool:
        return not (self.regressions or self.doubtful or self.says_nothing)


def change_of(
    program: str, metric: GateMetric, old: float, new: float, ratio: Ratio, threshold: float
) -> Change:
    return Change(program, metric, old, new, *ratio, ratio.verdict(threshold))


def counted_change(program: str, old: int, new: int, threshold: float) -> Change:
    """A count has no noise to speak of."""
    return change_of(
        program, "instructions", old, new, Ratio(new / old, (new / old,) * 2), threshold
    )


class _Side(NamedTuple):
    program: ProgramResult
    reference: ProgramResult | None

    def time(self) -> Series | None:
        runs = [seconds for seconds in self.program.runs if seconds]
        value = self.program.median_s or (median(runs) if runs else None)
        return Series(value, runs) if value else None

    def ratios(self) -> list[Series]:
        """From the medians, and also as recorded if the file disagrees with itself."""
        own, recorded = self.time(), self.program.ratio_to_reference
        base = _Side(self.reference, None).time() if self.reference else None
        if not (own and base):
            return [Series(recorded, own.runs if own else [])] if recorded else []
        series, of_medians = relative_to(base, own), own.value / base.value
        if recorded and abs(recorded - of_medians) > _ROUNDING * (1 + of_medians):
            return [series, Series(series.value * recorded / of_medians, series.runs)]
        return [series]


class _Comparing:
    def __init__(self, old: Results, new: Results, gate: Gate) -> None:
        self.old, self.new, self.gate = old, new, gate
        self.lost: dict[str, str] = {}
        self.skipped: dict[str, str] = {}
        self.timed: list[tuple[str, GateMetric, Series, Series]] = []
        self.counted: list[Change] = []
        self.notes: list[str] = []
        self.times_compare = gate.across_machines or _same_machine(old, new)

    def benchmark(self, name: str, before: BenchmarkResult) -> None:
        after = self.new.benchmarks.get(name)
        is_alone = before.programs.keys() == {REFERENCE}  # so it is what is under test
        for program, was in before.programs.items():
            label = f"{name}/{program}"
            now = after.programs.get(program) if after else None
            if not was.works or (now is None and not self.new.selection.has(name, program)):
                continue
            if program.endswith(OLD):  # the other side of an `--against` is not under test
                continue
            if program == REFERENCE and not is_alone and (now is None or now.status != "failed"):
                continue  # it is no part of what is under test, and its absence shows below
            if after is None or now is None or after.status != "ready" or not now.works:
                self.lost[label] = _fate(after, now)
            elif before.size != after.size:
                self.skipped[label] = f"its size changed from {before.size} to {after.size}"
            elif len({before.input_digest, after.input_digest} - {None}) > 1:
                self.lost[label] = "was given another input of the same size"
            elif is_alone:
                self._program(label, _Side(was, None), _Side(now, None), by_time=False)
            else:
                references = (each.programs.get(REFERENCE) for each in (before, after))
                rebuilt = self._has_another_reference(name, before, after)
                by_time = rebuilt and self.times_compare and self.gate.metric is None
                self._program(label, *map(_Side, (was, now), references), by_time=by_time)

    def _has_another_reference(
        self, name: str, before: BenchmarkResult, after: BenchmarkResult
    ) -> bool:
        """What slows a program may then have slowed its reference too."""
        if len({before.reference_digest, after.reference_digest} - {None}) > 1:
            self.notes.append(f"The source of {name}/{REFERENCE} has changed.")
            return True
        codes = {before.reference_code_digest, after.reference_code_digest}
        origins = {before.reference_origin_digest, after.reference_origin_digest}
        if len(codes - {None}) > 1 and (None in origins or len(origins) > 1):
            self.notes.append(f"The code that {name}/{REFERENCE} runs has changed.")
            return True
        old, new = _reference_build(self.old, before), _reference_build(self.new, after)
        if None in codes:
            return old != new
        # The digests vouch for the files that a command names, wherever the checkout lies.
        return [_FOLDERS.sub("", word) for word in old] != [_FOLDERS.sub("", word) for word in new]

    def _program(self, label: str, was: _Side, now: _Side, *, by_time: bool) -> None:
        metric = self.gate.metric
        counts = was.program.instructions, now.program.instructions
        if metric in (None, "instructions") and counts[0] and counts[1]:
            if self.old.meter == self.new.meter:
                self.counted.append(
                    counted_change(label, counts[0], counts[1], self.gate.threshold)
                )
            elif metric:
                self.skipped[label] = f"it was counted by {self.old.meter}, then {self.new.meter}"
        elif metric == "instructions":
            self._lacks(label, "instructions", had=bool(counts[0]))
        if metric in (None, "ratio") and not by_time and was.ratios() and now.ratios():
            self.timed.append((label, "ratio", min(was.ratios()), max(now.ratios())))
        elif metric == "ratio" or (metric is None and not self.times_compare):
            self._lacks(label, "ratio to a reference", had=bool(was.ratios()))
        elif metric != "instructions":
            if (old := was.time()) and (new := now.time()):
                self.timed.append((label, "time", old, new))
            else:
                self._lacks(label, "time", had=bool(old))

    def _lacks(self, label: str, what: str, *, had: bool) -> None:
        if had:
            self.lost[label] = f"has no {what} now"
        else:
            self.skipped[label] = f"the baseline has no {what} for it"


def compare_results(old: Results, new: Results, gate: Gate) -> Findings:
    check_comparable(old, new, gate)
    comparing = _Comparing(old, new, gate)
    for name, before in old.benchmarks.items():
        comparing.benchmark(name, before)
    ratios = unpaired_ratios([(was, now) for _, _, was, now in comparing.timed])
    changes = [
        change_of(label, metric, was.value, now.value, ratio, gate.threshold)
        for (label, metric, was, now), ratio in zip(comparing.timed, ratios, strict=True)
    ]
    changes = sorted([*changes, *comparing.counted], key=lambda change: change.program)
    for label in _working(new) - _working(old):
        comparing.skipped[label] = "the baseline does not have it"
    return Findings(
        threshold=gate.threshold,
        changes=changes,
        lost=comparing.lost,
        skipped=dict(sorted(comparing.skipped.items())),
        notes=[*dict.fromkeys(comparing.notes), *_notes(old, new, gate, changes)],
    )


def check_comparable(old: Results, new: Results, gate: Gate) -> None:
    """It needs only `new`'s machine and meter, so it can be asked before a run."""
    if gate.metric == "time" and not gate.across_machines and not _same_machine(old, new):
        raise InputError(
            f"The baseline is from another machine ({old.machine.get('cpu')}), so its times say "
            "nothing of this one. Use --metric ratio, or --across-machines to compare them anyway."
        )
    if gate.metric == "instructions":
        programs = (p for each in old.benchmarks.values() for p in each.programs.values())
        if not any(program.instructions for program in programs):
            raise InputError("The baseline has no instructions. Record it again with --perf.")
        if old.meter != new.meter != "none":
            raise InputError(
                f"The baseline's instructions were counted by {old.meter}, and these by "
                f"{new.meter}. Record both with one --meter."
            )


def _reference_build(results: Results, benchmark: BenchmarkResult) -> list[str]:
    """Its command, and the version of the tool. Where that tool is installed does not matter."""
    path, *words = (benchmark.reference_build or "").split() or [""]
    tool = os.path.basename(path)
    return [tool, *words, str(results.versions.get(tool))]


def _same_machine(old: Results, new: Results) -> bool:
    facts = ((old.machine.get(key), new.machine.get(key)) for key in _SAME_MACHINE_IF_EQUAL)
    return all(str(before) == str(after) for before, after in facts)


def _working(results: Results) -> set[str]:
    return {
        f"{name}/{program}"
        for name, benchmark in results.benchmarks.items()
        for program, each in benchmark.programs.items()
        if each.works and program != REFERENCE
    }


def _fate(benchmark: BenchmarkResult | None, program: ProgramResult | None) -> str:
    if benchmark and benchmark.status == "blocked":
        return f"became blocked: {benchmark.blocked_reason}"
    if benchmark and benchmark.status != "ready":
        return f"did not run: {benchmark.reason or benchmark.status}"
    if program is None:
        return "vanished"
    verbs = {"blocked": "became blocked", "skipped": "did not run"}
    cause = (program.reason or "its output is wrong").partition("\n")[0].rstrip(":")
    return f"{verbs.get(program.status, 'broke')}: {cause}"


def _notes(old: Results, new: Results, gate: Gate, changes: list[Change]) -> Iterator[str]:
    if not _same_machine(old, new):
        yield f"The baseline is from another machine ({old.machine.get('cpu')})."
    if old.mode != new.mode:
        yield f"The mode changed from {old.mode} to {new.mode}."
    if gate.metric is None and "none" != old.meter != new.meter != "none":
        yield f"Instructions were not compared, as the meters differ: {old.meter}, {new.meter}."
    if gate.metric is None and any(change.metric == "time" for change in changes):
        yield "Where the reference is alone, missing or changed, times were compared."
    if old.repeats == new.repeats == 1 and any(c.metric != "instructions" for c in changes):
        yield "One run of each shows only growth of more than twofold. Use --repeats 3 or more."
