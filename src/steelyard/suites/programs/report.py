"""What the `programs` commands and `steelyard time` report."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from steelyard.core.wording import counted, listed
from steelyard.process.launch import Measured
from steelyard.process.whole_count import Counts
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.report.text import duration, number
from steelyard.stats.ratios import Ratio
from steelyard.suites.programs.checking import Checked
from steelyard.suites.programs.choice import Choice
from steelyard.suites.programs.commands import TimedCommands
from steelyard.suites.programs.dumping import Dumped
from steelyard.suites.programs.gate import Change, Findings
from steelyard.suites.programs.results import ProgramResult, Results, timing_fields
from steelyard.suites.programs.running import Ran

_WORDS = {"worse": "REGRESSION", "better": "improved", "same": "same"}
_NOTHING_COMPARED = "Nothing could be compared, so the gate neither passes nor fails."
_TIMING_HEADING = ["median", "min", "CPU", "peak MB", "runs"]


def list_report(choice: Choice) -> Report:
    lineups, invalid = choice.lineups()
    modes = list(dict.fromkeys(mode for manifest, _ in lineups for mode in manifest.sizes))
    rows: list[Any] = [
        [m.name, m.check.size, *map(m.sizes.get, modes), " ".join(e.name for e in entries)]
        for m, entries in lineups
    ]
    blocked = {m.name: m.blocked_reason for m, _ in lineups if m.blocked_reason}
    document = {
        m.name: {
            "status": "blocked" if m.blocked_reason else "ready",
            "blocked_reason": m.blocked_reason,
            "sizes": {"check": m.check.size, **m.sizes},
            "programs": {
                e.name: {"toolchain": e.toolchain_name, "threads": e.threads} for e in entries
            },
        }
        for m, entries in lineups
    }
    return Report(
        tables=[Table(["benchmark", "check", *modes, "programs"], rows)],
        warnings=list(invalid.values()),
        notes=[f"{name} is blocked: {reason}" for name, reason in blocked.items()],
        document={"benchmarks": document, "invalid": invalid},
    )


def check_report(checked: Checked) -> Report:
    programs = checked.programs
    rows = [
        [label, "FAILED" if p.status == "failed" else p.status] for label, p in programs.items()
    ]
    outcomes = {label: (each.status, each.reason) for label, each in programs.items()}
    working = [
        f"{n} is marked as blocked, but now works. Unblock it." for n in checked.working_again
    ]
    passed = sum(each.status == "ok" for each in programs.values())
    return Report(
        tables=[Table(["program", "check"], rows)],
        warnings=[*checked.invalid.values(), *_not_run(outcomes), *working],
        notes=[f"{passed:,} of {counted(len(programs), 'program')} gave the right output."],
        document={
            "programs": {label: {"status": s, "reason": r} for label, (s, r) in outcomes.items()},
            "working_again": checked.working_again,
            "invalid": checked.invalid,
        },
    )


def _not_run(outcomes: Mapping[str, tuple[str, str | None]]) -> Iterator[str]:
    """Programs that share a cause share a line."""
    alike: dict[tuple[str, str | None], list[str]] = {}
    for label, outcome in outcomes.items():
        alike.setdefault(outcome, []).append(label)
    for (status, reason), labels in alike.items():
        if status == "failed":
            yield f"{listed(labels, 30)} {reason}"
        elif status != "ok":
            yield f"{status.capitalize()} {listed(labels, 30)}: {reason}"


def run_report(ran: Ran, written_to: Path | None) -> Report:
    results, gate = ran.results, gate_report(ran.findings) if ran.findings else None
    outcomes = {label: (each.status, each.reason) for label, _, each in _programs(results)}
    outcomes |= {
        n: ("blocked", b.blocked_reason) for n, b in results.benchmarks.items() if b.blocked_reason
    }
    invalid = [each.reason for each in results.benchmarks.values() if each.reason]
    notes = [f"Results: {written_to}"] if written_to else []
    notes += [f"Evaluation {results.evaluation}"] if results.evaluation else []
    document = msgspec.to_builtins(results)
    return Report(
        tables=[results_table(results), *(gate.tables if gate else ())],
        warnings=[*invalid, *_not_run(outcomes), *ran.warnings, *(gate.warnings if gate else ())],
        notes=[*(gate.notes if gate else ()), *notes],
        document={**document, "comparison": gate.document} if gate else document,
    )


def _programs(results: Results) -> Iterator[tuple[str, int | None, ProgramResult]]:
    for name, benchmark in results.benchmarks.items():
        for program, each in benchmark.programs.items():
            yield f"{name}/{program}", benchmark.size, each


def results_table(results: Results) -> Table:
    rows = [
        [label, size, *_timing_cells(each), each.ratio_to_reference, each.instructions, each.cycles]
        for label, size, each in _programs(results)
        if each.runs
    ]
    return _without_empty_columns(
        ["program", "size", *_TIMING_HEADING, "x reference", "instructions", "cycles"], rows
    )


def _timing_cells(result: ProgramResult) -> list[Any]:
    times = (duration(each or 0) for each in (result.median_s, result.min_s, result.cpu_s))
    return [*times, round((result.max_rss_kb or 0) * 1024 / 1e6, 1), len(result.runs)]


def _without_empty_columns(heading: list[str], rows: list[list[Any]]) -> Table:
    kept = [n for n in range(len(heading)) if any(row[n] is not None for row in rows)]
    return Table([heading[n] for n in kept], [[row[n] for n in kept] for row in rows])


def gate_report(findings: Findings) -> Report:
    heading = ["program", "metric", "old", "new", "change", "95% interval", "verdict"]
    threshold, regressions = f"{findings.threshold * 100:g}%", findings.regressions
    alike: dict[str, list[str]] = {}
    for label, why in findings.skipped.items():
        alike.setdefault(why, []).append(label)
    warnings = [f"{label} {fate}." for label, fate in findings.lost.items()]
    warnings += [f"Skipped {listed(labels, 30)}: {why}." for why, labels in alike.items()]
    if findings.doubtful:
        warnings.append(
            f"{listed(findings.doubtful)} grew by over {threshold}, but noise could explain that. "
            "More runs on both sides would tell."
        )
    verdict = f"No regression beyond {threshold}." if findings.changes else _NOTHING_COMPARED
    if findings.doubtful:
        verdict = f"A regression beyond {threshold} is neither shown nor ruled out."
    return Report(
        tables=[Table(heading, list(map(_change_cells, findings.changes)))],
        warnings=warnings,
        notes=[
            *findings.notes,
            f"Regression in {listed(regressions, 30)}." if regressions else verdict,
        ],
        document={**msgspec.to_builtins(findings), "regressions": regressions},
    )


def _change_cells(change: Change) -> list[Any]:
    old, new = (
        duration(each) if change.metric == "time" else each for each in (change.old, change.new)
    )
    interval = " to ".join(map(_growth, change.interval or ())) or "not defined"
    interval = "" if change.metric == "instructions" else interval
    verdict = _WORDS.get(change.verdict, change.verdict)
    return [change.program, change.metric, old, new, _growth(change.ratio), interval, verdict]


def _growth(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if ratio < 1000 else f"{ratio:.0e}x"


def dump_report(dumped: Dumped) -> Report:
    outcomes = {label: ("skipped", why) for label, why in dumped.skipped.items()}
    outcomes |= {label: ("failed", why) for label, why in dumped.failed.items()}
    return Report(
        warnings=list(_not_run(outcomes)),
        notes=[
            f"{path}{'' if path.stat().st_size else ' (no function matches; was it inlined?)'}"
            for path in dumped.files
        ],
        document={
            "files": list(map(str, dumped.files)),
            "skipped": dumped.skipped,
            "failed": dumped.failed,
        },
    )


def time_report(result: TimedCommands, threshold: float) -> Report:
    timed, first = result.timed, result.names[0]
    rows, documents = [], []
    for name in result.names:
        ratio, counts = timed.ratios.get(name), timed.counts.get(name)
        fields = {"command": name, "failure": timed.failures.get(name)}
        documents.append(fields | _time_fields(timed.runs.get(name), counts, ratio, threshold))
        if name in timed.runs:
            cells = _timing_cells(ProgramResult(**timing_fields(timed.runs[name])))
            rows.append([name, *cells, *(counts[:2] if counts else (None, None))])
    warnings = [f"{name} {failure}" for name, failure in timed.failures.items()]
    warnings += [
        f"{n} has no instruction count. It {c.failure}."
        for n, c in timed.counts.items()
        if c.failure
    ]
    notes = [_sentence(name, first, *ratio) for name, ratio in timed.ratios.items()]
    notes += [f"The threshold is {threshold * 100:g}% slower."] if threshold else []
    notes += ["The times include a shell's start."] if result.through_shell else []
    notes += ["The outputs agree."] if timed.standard and not timed.failures else []
    return Report(
        tables=[
            _without_empty_columns(["command", *_TIMING_HEADING, "instructions", "cycles"], rows)
        ],
        warnings=warnings,
        notes=notes,
        document={"commands": documents},
    )


def _time_fields(
    runs: Sequence[Measured] | None, counts: Counts | None, ratio: Ratio | None, threshold: float
) -> dict[str, Any]:
    fields = timing_fields(runs) if runs else {}
    if counts:
        fields |= {"instructions": counts.instructions, "cycles": counts.cycles}
    if ratio:
        fields |= {
            "ratio": ratio.value,
            "interval": ratio.interval,
            "verdict": ratio.verdict(threshold),
        }
    return fields


def _sentence(name: str, first: str, value: float, interval: tuple[float, float] | None) -> str:
    takes = f"{name} takes {number(value)} times as long as {first}"
    if interval is None:
        return f"{takes}, in one run each."
    low, high = interval
    verdict = "slower" if low > 1 else "faster" if high < 1 else "no difference is shown"
    return f"{takes} (95% interval {number(low)} to {number(high)}): {verdict}."
