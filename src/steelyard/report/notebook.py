"""Results as Python gives them. They print as the commands do, and are tables in a notebook."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import asdict

from steelyard.core import evaluation, results
from steelyard.core.errors import InputError
from steelyard.report.blocks import Table
from steelyard.report.comparisons import comparison_report, ranking_report
from steelyard.report.model import Report
from steelyard.report.text import as_text

Rows = list[dict[str, Any]]


def _html(report: Report) -> str:
    from steelyard.report.html import as_fragment

    return as_fragment(report)


class Evaluation(evaluation.Evaluation, frozen=True, kw_only=True, dict=True):
    """One candidate on one benchmark. Only a complete evaluation has a summary."""

    def rows(self, of: Literal["items", "trials"] = "items") -> Rows:
        """For `pandas.DataFrame` or `polars.DataFrame`. A missing number is NaN."""
        if of not in ("items", "trials"):
            raise InputError(f"There are no rows of {of!r}. Give 'items' or 'trials'.")
        if "_read" not in vars(self):
            raise InputError(f"Its rows are in its store. Use load_evaluation({self.id!r}).rows().")
        rows: Rows = vars(self)["_read"](of)
        return rows

    def _repr_html_(self) -> str:
        metrics = self.summary.metrics if self.summary else {}
        state = (
            f"Evaluation {self.id} is {self.state}, with {self.trials:,} trials on {self.dataset}."
        )
        title = f"{self.candidate} on {self.benchmark}"
        table = Table(["metric", "value"], list(metrics.items()))
        return _html(
            Report(
                title=title,
                tables=[table],
                warnings=[self.error] if self.error else [],
                notes=[state],
            )
        )

    def __repr__(self) -> str:
        return evaluation.Evaluation.__repr__(self)


def with_rows(plain: evaluation.Evaluation, read: Callable[[str], Rows]) -> Evaluation:
    shown = Evaluation(**asdict(plain))
    vars(shown)["_read"] = read
    return shown


class Comparison(results.Comparison, frozen=True):
    old: Evaluation
    new: Evaluation

    def rows(self, of: Literal["metrics", "items"] = "metrics") -> Rows:
        """For `pandas.DataFrame` or `polars.DataFrame`. A missing number is NaN."""
        from steelyard.report.rows import as_number, comparison_row

        if of == "metrics":
            return [
                {"metric": name, "old": as_number(each.baseline), "new": as_number(each.candidate)}
                | comparison_row(each)
                | {"fixed": len(each.fixed), "broken": len(each.broken)}
                for name, each in self.metrics.items()
            ]
        if of != "items":
            raise InputError(f"There are no rows of {of!r}. Give 'metrics' or 'items'.")
        shared = ("item", "tags")
        return [
            {name: new[name] or old[name] for name in shared}
            | {
                f"{side} {name}": row[name]
                for side, row in (("old", old), ("new", new))
                for name in row
                if name not in shared
            }
            for old, new in zip(self.old.rows(), self.new.rows(), strict=True)
        ]

    def _repr_html_(self) -> str:
        return _html(comparison_report(self))

    def __repr__(self) -> str:
        return as_text(comparison_report(self), terminal=False)


class Ranking(results.Ranking, frozen=True):
    def rows(self) -> Rows:
        """For `pandas.DataFrame` or `polars.DataFrame`."""
        return [
            {
                "rank": place.rank,
                "candidate": str(place.evaluation.candidate),
                "evaluation": place.evaluation.id,
                "value": float(place.value),
                "tied_with": ", ".join(place.tied_with),
            }
            for place in self.places
        ]

    def _repr_html_(self) -> str:
        return _html(ranking_report(self))

    def __repr__(self) -> str:
        return as_text(ranking_report(self), terminal=False)
