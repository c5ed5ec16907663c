"""Results as flat rows, for CSV and for data frames. A missing number is NaN."""

from collections import Counter
from collections.abc import Iterator
from math import nan
from typing import Any

from steelyard.core.evaluation import COSTS
from steelyard.core.jsonvalues import to_json
from steelyard.core.results import MetricComparison
from steelyard.engine.opened import Opened
from steelyard.report.findings import Findings
from steelyard.report.pages.account import commit_of, machine_of, what_did_not

Row = dict[str, Any]

_AT_ONCE = 4096


def as_number(value: float | None) -> float:
    return nan if value is None else float(value)


def comparison_row(found: MetricComparison | None) -> Row:
    known = found or MetricComparison(baseline=None, candidate=None)
    low, high = known.interval or (None, None)
    numbers = {
        "difference": known.difference,
        "difference_low": low,
        "difference_high": high,
        "p": known.p,
    }
    return {
        "measured_in": known.measured_in or "",
        **{name: as_number(value) for name, value in numbers.items()},
        "verdict": "" if found is None else "missing" if found.missing else found.verdict,
    }


def metric_rows(findings: Findings) -> Iterator[Row]:
    """One for each metric of each evaluation. An evaluation that has none still has a row."""
    for group in findings.groups:
        contrasts = {each.new: each for each in group.contrasts}
        for opened in group.members:
            contrast = contrasts.get(opened)
            compared = dict(contrast.metrics) if contrast else {}
            changes = [contrast and contrast.changes, group.within.get(opened)]
            for name in (name for each in changes if each for name in each.regressions):
                compared[name] = MetricComparison(baseline=nan, candidate=nan, verdict="worse")
            about = _about(opened)
            for name in {**opened.metrics, **compared} or [""]:
                found = compared.get(name)
                cost = found.candidate if found and name in COSTS else None
                low, high = group.intervals.get(opened, {}).get(name) or (None, None)
                yield {
                    **_names(opened),
                    "metric": name,
                    "value": as_number(opened.metrics.get(name, cost)),
                    "low": as_number(low),
                    "high": as_number(high),
                    "baseline": contrast.old.evaluation.id if contrast else "",
                    **comparison_row(found),
                    **about,
                }


def _names(opened: Opened) -> Row:
    evaluation = opened.evaluation
    return {
        "benchmark": str(evaluation.benchmark),
        "candidate": str(evaluation.candidate),
        "evaluation": evaluation.id,
    }


def _about(opened: Opened) -> Row:
    evaluation = opened.evaluation
    return {
        "state": evaluation.state,
        "dataset": str(evaluation.dataset),
        "items": opened.index.size,
        "trials": evaluation.trials,
        "finished": opened.finished,
        "not_run": " ".join(what_did_not(opened)),
        "created": evaluation.created,
        "commit": commit_of(opened),
        "machine": machine_of(opened),
        **{name: str(evaluation.provenance.get(name, "")) for name in ("interpreter", "steelyard")},
    }


def all_item_rows(findings: Findings) -> Iterator[Row]:
    for opened in findings.site.everyone:
        names = {**_names(opened), "state": opened.evaluation.state}
        yield from (_joined(names, row) for row in item_rows(opened))


def item_rows(opened: Opened) -> Iterator[Row]:
    """An item's outcome is the most common among its trials."""
    index = opened.index
    for start in range(0, index.size, _AT_ONCE):
        positions = range(start, min(start + _AT_ONCE, index.size))
        columns = [each[start : positions.stop].tolist() for each in index.figures.values()]
        for position, item, *figures in zip(
            positions, opened.items(positions), *columns, strict=True
        ):
            outcomes = Counter(filter(None, index.outcomes.among(index.trials_of(position))))
            row = {
                "item": item.id,
                "tags": ", ".join(item.tags),
                "trials": len(index.trials_of(position)),
                "outcome": max(outcomes, key=outcomes.__getitem__, default=""),
            }
            yield _joined(row, dict(zip(index.figures, figures, strict=True)))


def trial_rows(opened: Opened) -> list[Row]:
    """An output that is not text is given as JSON, so that the column has one type."""
    index, rows = opened.index, []
    items = opened.items(range(index.size))
    trials = opened.trials(range(opened.evaluation.trials))
    names = dict.fromkeys(name for trial in trials.values() for name in trial["metrics"])
    for (number, trial), position in zip(
        trials.items(), index.positions_of(list(trials)).tolist(), strict=True
    ):
        candidate, error = trial["candidate"], trial["candidate"]["error"]
        value = candidate["value"]
        row = {
            "item": items[position].id,
            "repeat": number - index.trials_of(position).start,
            "outcome": trial["outcome"] or "",
            "output": "" if error else value if isinstance(value, str) else to_json(value),
            "error": error["message"] if error else "",
            **{name: as_number(candidate[name]) for name in COSTS},
        }
        rows.append(_joined(row, {name: as_number(trial["metrics"].get(name)) for name in names}))
    return rows


def _joined(own: Row, figures: Row) -> Row:
    """A figure that has the name of one of our columns gives way."""
    row = own | {f"figure {name}" if name in own else name: each for name, each in figures.items()}
    return {_encodable(name): _encodable(each) for name, each in row.items()}


def _encodable(value: Any) -> Any:
    """Data frames refuse a lone surrogate, which a model's reply may hold."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()
    return value
