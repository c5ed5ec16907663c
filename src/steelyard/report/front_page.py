"""The first page of a report: the verdict, then what regressed, then everything else."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from steelyard.core.wording import counted, listed
from steelyard.engine.opened import Opened
from steelyard.report.blocks import Block, Cell, Mark, Part, Table
from steelyard.report.comparisons import comparison_report
from steelyard.report.findings import FileSite, Findings, Group
from steelyard.report.model import Report, evaluation_document
from steelyard.report.pages.account import gaps_in_short, provenance_of, what_did_not, what_ran
from steelyard.report.pages.cells import marked
from steelyard.report.pages.comparison import Contrast, changed_table, metric_blocks, moved
from steelyard.report.pages.evaluation import MOST_TILES, metric_tiles
from steelyard.report.pages.leaderboard import ranking_of
from steelyard.report.text import interval_text, number

_MOST_BROKEN_ITEMS = 10


def front_page(findings: Findings) -> Report:
    site, groups = findings.site, findings.groups
    contrasts = [each for group in groups for each in group.contrasts]
    warnings = [*findings.apart, *(each for group in groups for each in group.warnings)]
    warnings += [each for c in contrasts for each in comparison_report(c.comparison).warnings]
    # Before the long parts, so that a comment that is cut short still has them.
    regressed = [_contrast(site, each) for each in contrasts if each.regressions]
    provenance = [
        block
        for each in site.everyone
        for block in (_title(each), provenance_of(each, with_packages=False))
    ]
    return Report(
        title=listed([str(group.members[0].evaluation.benchmark) for group in groups], 4),
        verdict=_verdict(findings),
        warnings=list(dict.fromkeys(warnings)),
        parts=[
            *regressed,
            *(_contrast(site, each) for each in contrasts if not each.regressions),
            *(part for group in groups for part in _results(site, group)),
            Part("What ran", [_ran(site)]),
            Part("Provenance", provenance, folded=True),
        ],
        notes=["Each benchmark stands apart: no figure mixes two."] * (len(groups) > 1),
    )


def _title(opened: Opened) -> str:
    return f"{opened.evaluation.candidate} on {opened.evaluation.benchmark}"


def _verdict(findings: Findings) -> Mark:
    contrasts = [each for group in findings.groups for each in group.contrasts]
    if findings.regressions:
        return Mark(f"Regression in {listed(findings.regressions)}", "bad")
    if findings.unfinished:
        return Mark(
            f"Unfinished, so without a score: {listed(list(map(_title, findings.unfinished)), 3)}",
            "bad",
        )
    if findings.apart:
        return Mark("Not compared, as the benchmark has changed", "unsure")
    if len(contrasts) == 1:
        return contrasts[0].verdict
    if findings.compared:
        return _without_regression(findings)
    if contrasts or any(group.within for group in findings.groups):
        return Mark("No regression is shown, but not everything could be compared", "unsure")
    everyone = findings.site.everyone
    if len(everyone) > 1:
        return Mark(f"{len(everyone)} results on different benchmarks, side by side", "plain")
    figures = [f"{name} {number(value)}" for name, value in everyone[0].metrics.items()]
    return Mark(f"{everyone[0].evaluation.candidate}: {listed(figures, 4) or 'complete'}", "plain")


def _without_regression(findings: Findings) -> Mark:
    tones = [each.verdict.tone for group in findings.groups for each in group.contrasts]
    for own in (each for group in findings.groups for each in group.within.values()):
        tones.append("good" if own.improvements else "unsure" if own.unsettled else "even")
    counts = {"better": tones.count("good"), "inconclusive": tones.count("unsure")}
    if found := ", ".join(f"{count} {word}" for word, count in counts.items() if count):
        text = f"No regression is shown. Of {counted(len(tones), 'comparison')}: {found}"
        return Mark(text, "good" if counts["better"] else "unsure")
    return Mark("No regression: the same, within the margin", "even")


def _contrast(site: FileSite, contrast: Contrast) -> Part:
    blocks = metric_blocks(site, contrast)
    if metric := contrast.telling:
        broken = moved(contrast.old, contrast.new, metric).broken
        if shown := broken[:_MOST_BROKEN_ITEMS].tolist():
            blocks.append(changed_table(site, contrast, metric, shown, "broken"))
        if len(broken) > len(shown):
            blocks.append(
                f"These are {len(shown)} of the {len(broken):,} items broken on {metric.name}."
            )
    notes = comparison_report(contrast.comparison).notes
    size = counted(contrast.new.index.size, "item")
    return Part(
        f"{contrast.title} on {contrast.new.evaluation.benchmark}, {size}", [*blocks, *notes]
    )


def _results(site: FileSite, group: Group) -> Iterator[Part]:
    complete = list(group.intervals)
    for opened, changes in group.within.items():
        yield Part(f"{_title(opened)}, against the other toolchain", changes.blocks)
    if len(complete) == 1:
        (opened,) = complete
        tiles = metric_tiles(opened, group.intervals[opened])
        yield Part(_title(opened), [tiles, *_more_metrics(len(opened.metrics))])
        yield from site.overview(opened) or ()
    elif complete:
        yield Part(f"Results on {complete[0].evaluation.benchmark}", _figures(site, group))
        shared = (
            m for m in complete[0].benchmark.metrics if all(m.name in e.metrics for e in complete)
        )
        if len(complete) > 2 and (metric := next(shared, None)):
            ordered = sorted(
                complete, key=lambda it: it.metrics[metric.name], reverse=metric.better == "higher"
            )
            first, *rest = ranking_of(site, ordered, metric).parts
            yield from (replace(first, title=f"Ranking by {metric.name}"), *rest)


def _figures(site: FileSite, group: Group) -> list[Block]:
    def cell(opened: Opened, name: str) -> Cell:
        if name not in opened.metrics:
            return "-"
        interval = group.intervals[opened].get(name)
        return number(opened.metrics[name]) + (f" ({interval_text(interval)})" if interval else "")

    names = list(dict.fromkeys(name for each in group.intervals for name in each.metrics))
    rows = [[n, *(cell(each, n) for each in group.intervals)] for n in names[:MOST_TILES]]
    table = Table(["Metric (95% interval)", *map(site.link, group.intervals)], rows)
    return [table, *_more_metrics(len(names))]


def _more_metrics(count: int) -> list[Block]:
    note = f"These are {MOST_TILES} of {count:,} metrics. JSON and CSV have them all."
    return [note] if count > MOST_TILES else []


def _ran(site: FileSite) -> Table:
    rows: list[list[Cell]] = [
        [
            site.link(each),
            str(each.evaluation.benchmark),
            marked(each.evaluation.state),
            what_ran(each),
            gaps_in_short(each),
        ]
        for each in site.everyone
    ]
    return Table(["Candidate", "Benchmark", "State", "What ran", "What did not"], rows)


def report_document(findings: Findings) -> dict[str, Any]:
    def evaluation(opened: Opened, group: Group) -> dict[str, Any]:
        return {
            **evaluation_document(opened.evaluation),
            "state": opened.evaluation.state,
            "created": opened.evaluation.created,
            "items": opened.index.size,
            "trials": opened.evaluation.trials,
            "finished": opened.finished,
            "outcomes": opened.index.outcomes.counts,
            "failures": opened.index.failures.counts,
            "not_run": what_did_not(opened),
            "intervals": group.intervals.get(opened, {}),
            "runtime": opened.evaluation.runtime,
            "provenance": opened.evaluation.provenance,
        }

    def comparison(contrast: Contrast) -> dict[str, Any]:
        metrics = dict(contrast.metrics)
        for metric in contrast.paired:
            lists = moved(contrast.old, contrast.new, metric)._asdict()
            ids = {
                n: [item.id for item in contrast.new.items(sorted(each.tolist()))]
                for n, each in lists.items()
            }
            metrics[metric.name] = replace(metrics[metric.name], **ids)
        document = comparison_report(contrast._replace(metrics=metrics).comparison).document
        return {**document, "regressions": contrast.regressions}

    front = front_page(findings)
    return {
        "verdict": front.verdict and front.verdict.text,
        "regressions": findings.regressions,
        "warnings": front.warnings,
        "benchmarks": [
            {
                "benchmark": str(group.members[0].evaluation.benchmark),
                "suite": findings.site.view(group.members[0]).title,
                "evaluations": [evaluation(each, group) for each in group.members],
                "comparisons": list(map(comparison, group.contrasts)),
            }
            for group in findings.groups
        ],
    }
