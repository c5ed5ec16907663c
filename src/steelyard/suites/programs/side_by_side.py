"""What a run with `--against` finds, from its interleaved rounds."""

from collections.abc import Mapping

from steelyard.suites.programs.against import OLD
from steelyard.suites.programs.gate import Findings, change_of, counted_change
from steelyard.suites.programs.recording import Untimed
from steelyard.suites.programs.results import ProgramResult
from steelyard.suites.programs.timing import Timed


def side_by_side(untimed: Untimed, timings: Mapping[str, Timed]) -> Findings:
    results, gate = untimed.with_timings(timings), untimed.gate
    changes, lost = [], dict(untimed.lost or {})
    for benchmark, timed in timings.items():
        programs = results.benchmarks[benchmark].programs
        built = untimed.results.benchmarks[benchmark].programs
        for name in (name.removesuffix(OLD) for name in built if name.endswith(OLD)):
            label = f"{benchmark}/{name}"
            old, new = (programs.get(each, ProgramResult()) for each in (name + OLD, name))
            if not (old.median_s and new.median_s):
                if old.status != "skipped" or new.status != "skipped":
                    side = "old" if new.works else "new"
                    lost[label] = f"could not be compared, as its {side} build did not run"
                continue
            if gate.metric != "instructions":
                times = old.median_s, new.median_s
                changes.append(change_of(label, "time", *times, timed.ratios[name], gate.threshold))
            if old.instructions and new.instructions and gate.metric in (None, "instructions"):
                changes.append(
                    counted_change(label, old.instructions, new.instructions, gate.threshold)
                )
            elif gate.metric == "instructions":
                lost[label] = "could not be counted"
    return Findings(threshold=gate.threshold, changes=changes, lost=lost)
