"""How timed programs are shown: the spread of their runs, and the gate's own findings."""

import shlex
from collections.abc import Mapping
from statistics import median

import msgspec

from steelyard.core.dataset import Item
from steelyard.core.jsonvalues import from_json
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Axis, Block, Code, Mark, Part, Plot, Point, Series
from steelyard.report.pages.suite_view import Changes, SuiteView
from steelyard.report.text import duration
from steelyard.suites.programs.gate import compare_results
from steelyard.suites.programs.recording import Untimed
from steelyard.suites.programs.report import gate_report, results_table
from steelyard.suites.programs.results import Results
from steelyard.suites.programs.side_by_side import side_by_side
from steelyard.suites.programs.timing import Heat, Timed

_MOST_RUNS_DRAWN = 60


class ProgramsView(SuiteView):
    title = "Programs"

    def figure_title(self, opened: Opened, name: str) -> str:
        return "ln ratio" if name == "log_ratio" else name

    def overview(self, opened: Opened) -> list[Part]:
        if not (found := _read(opened)):
            return []
        _, results, timings = found
        runs = {
            f"{benchmark}/{name}": [run.wall_s for run in each]
            for benchmark, timed in timings.items()
            for name, each in timed.runs.items()
        }
        failures = [
            Mark(f"{benchmark}/{name} {failure}", "bad")
            for benchmark, timed in timings.items()
            for name, failure in timed.failures.items()
        ]
        return [Part("Run times", [*failures, results_table(results), _plot(runs, relative=True)])]

    def changes(self, old: Opened | None, new: Opened) -> Changes | None:
        before, after = old and _read(old), _read(new)
        if after is None or (old and before is None):
            return None
        untimed, results, timings = after
        if before:
            findings = compare_results(before[1], results, untimed.gate)
        elif untimed.lost is not None:
            findings = side_by_side(untimed, timings)
        else:
            return None
        report = gate_report(findings)
        blocks: list[Block] = [*report.tables, *report.warnings, *report.notes]
        better, unsettled = (
            list(dict.fromkeys(c.program for c in findings.changes if c.verdict == verdict))
            for verdict in ("better", "inconclusive")
        )
        return Changes(blocks, findings.regressions, better, unsettled, findings.says_nothing)

    def question(self, opened: Opened, item: Item) -> list[Code]:
        return [Code("Size", f"{item.input['size']:,}")]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        heat = msgspec.convert(trial["candidate"]["value"], Heat)
        lines = (f"# {name}\n{shlex.join(each.arguments)}" for name, each in heat.commands.items())
        return [Code("Commands", "\n".join(lines), "bash")]

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        timed = msgspec.convert(trial["evidence"], Timed)
        runs = {name: [run.wall_s for run in each] for name, each in timed.runs.items()}
        return [
            *(Mark(f"{name} {why}", "bad") for name, why in timed.failures.items()),
            _plot(runs),
        ]


def _read(opened: Opened) -> tuple[Untimed, Results, dict[str, Timed]] | None:
    if "untimed" not in opened.evaluation.provenance:
        return None
    untimed = msgspec.convert(opened.evaluation.provenance["untimed"], Untimed)
    stored = opened.results()
    evidence = (msgspec.convert(from_json(score.evidence), Timed) for score in stored.scores())
    timings = dict(zip(stored.items.ids, evidence, strict=True))
    return untimed, untimed.with_timings(timings), timings


def _plot(runs: Mapping[str, list[float]], *, relative: bool = False) -> Plot:
    """Programs that take very different times share an axis only relative to their medians."""
    rows = dict(zip(range(len(runs), 0, -1), runs, strict=True))
    points = []
    for row, name in rows.items():
        ordered = sorted(runs[name])
        count, middle = min(len(ordered), _MOST_RUNS_DRAWN), median(ordered)
        drawn = (ordered[n * (len(ordered) - 1) // max(count - 1, 1)] for n in range(count))
        # Spread over the row, so that equal times do not hide each other.
        points += [
            Point(
                100 * (s / middle - 1) if relative else s,
                row + (n * 3 % 5 - 2) / 12,
                tip=duration(s),
            )
            for n, s in enumerate(drawn)
        ]
    across = (
        Axis("% from its own median") if relative else Axis("", logarithmic=True, is_seconds=True)
    )
    return Plot(
        "The wall time of each run", across, Axis(ticks=list(rows.items())), [Series("", points)]
    )
