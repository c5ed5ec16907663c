"""What every report says of an evaluation: what ran, what did not, and with what."""

from collections.abc import Iterator, Mapping
from typing import Any

from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import counted, listed, shortened
from steelyard.engine.opened import Opened
from steelyard.report.blocks import Cell, Facts

_SHOWN_APART = ("source", "machine", "not_run", "untimed", "packages")
_MOST_CHARACTERS = 600
_MOST_REASONS = 12


def what_ran(opened: Opened) -> str:
    evaluation, size = opened.evaluation, opened.benchmark.dataset.size
    trials = counted(evaluation.trials, "trial")
    finished = trials if opened.is_complete else f"{opened.finished:,} of {trials}"
    return f"{finished} on {counted(size, 'item')} of {evaluation.dataset}"


def what_did_not(opened: Opened) -> list[str]:
    return list(_gaps(opened))


def gaps_in_short(opened: Opened) -> str:
    gaps = what_did_not(opened)
    if not opened.has_trials:
        gaps.append("An exported file does not say which trials failed.")
    return " ".join(gaps) or "Everything ran."


def _gaps(opened: Opened) -> Iterator[str]:
    evaluation = opened.evaluation
    if not opened.is_complete:
        waiting = counted(evaluation.trials - opened.finished, "trial")
        error = evaluation.error if evaluation.state != "cancelled" else None
        cause = shortened(error or "", _MOST_CHARACTERS)
        yield f"It is {evaluation.state}, with {waiting} to go, so it has no score. {cause}".strip()
    if failures := opened.index.failures.counts:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in failures.items())
        failed = counted(sum(failures.values()), "trial")
        yield f"The candidate failed {failed} ({kinds}). Those are scored."
    by_reason: dict[str, list[str]] = {}
    for name, reason in _mapping(evaluation.provenance.get("not_run")).items():
        by_reason.setdefault(shortened(str(reason).partition("\n")[0], 200), []).append(name)
    for reason, names in list(by_reason.items())[:_MOST_REASONS]:
        yield f"{len(names):,} did not run: {listed(names)}. Why: {reason.rstrip('.:')}."
    if rest := [name for names in list(by_reason.values())[_MOST_REASONS:] for name in names]:
        yield f"{len(rest):,} more did not run: {listed(rest)}."


def commit_of(opened: Opened) -> str:
    source = _mapping(opened.evaluation.provenance.get("source"))
    return str(source.get("commit", ""))[:10] + " (modified)" * bool(source.get("dirty"))


def machine_of(opened: Opened) -> str:
    machine = _mapping(opened.evaluation.provenance.get("machine"))
    cores = machine.get("cores")
    parts = machine.get("processor"), cores and f"{cores} cores", machine.get("system")
    return ", ".join(str(part) for part in parts if part)


def provenance_of(opened: Opened, *, with_packages: bool = True) -> Facts:
    evaluation = opened.evaluation
    versions = {
        "benchmark": evaluation.benchmark,
        "dataset": evaluation.dataset,
        "candidate": evaluation.candidate,
    }
    rows: list[tuple[str, Cell]] = [
        ("evaluation", evaluation.id),
        ("started", evaluation.created),
        *((name, f"{each} ({each.digest[:12]})") for name, each in versions.items()),
        ("commit", commit_of(opened) or "not in a Git repository"),
        ("machine", machine_of(opened)),
    ]
    for name, value in evaluation.provenance.items():
        if name == "settings":  # the paths hidden from samples are nobody else's business
            value = {key: each for key, each in _mapping(value).items() if key != "hidden"}
        if name not in _SHOWN_APART and value:
            text = value if isinstance(value, str) else to_json(value).replace('","', '", "')
            rows.append((name, shortened(text, _MOST_CHARACTERS)))
    if with_packages and (packages := _mapping(evaluation.provenance.get("packages"))):
        names = [f"{name} {version}" for name, version in packages.items()]
        rows += [
            ("" if n else "packages", ", ".join(names[n : n + 50]))
            for n in range(0, len(names), 50)
        ]
    return Facts(rows)


def _mapping(value: Any) -> Mapping[str, Any]:
    """An exported file may hold anything."""
    return value if isinstance(value, Mapping) else {}
