"""What `steelyard pairs run` has to say."""

from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec

from steelyard.core.wording import counted, listed, shortened
from steelyard.report.blocks import Table
from steelyard.report.model import Report
from steelyard.stats.evidence import effect_label
from steelyard.suites.pairs.static.factors import METRICS
from steelyard.suites.pairs.static.gate import Findings
from steelyard.suites.pairs.static.results import (
    COMPILES,
    COMPRESSED,
    EQUIVALENT,
    MODEL_TOKENS,
    OVERALL,
    Estimate,
    Results,
    has_ratio,
)
from steelyard.suites.pairs.static.running import Ran

_COLUMNS = ["ratio", "95% interval", "p (Holm)", "Cohen's d", "pairs"]
_PROBLEMS_ON_A_TERMINAL = 10


def static_report(ran: Ran, *, statistical: bool, in_full: bool) -> Report:
    """`in_full` is for a page, which has room for every pair and every problem."""
    results, findings = ran.results, ran.findings
    titles = {each.language.name: each.language.title for each in ran.tables}
    first, second = (titles[name] for name in results.languages)
    tables = [
        _described("heuristic, descriptive", results, (*METRICS, OVERALL)),
        _described("even-handed, descriptive", results, (COMPRESSED, MODEL_TOKENS, COMPILES)),
        _claims(results, titles),
        *([_statistics(results, first, second)] if statistical else []),
        *([_changes(findings)] if findings else []),
        _problems(results, None if in_full else _PROBLEMS_ON_A_TERMINAL),
        *([_dead(results, titles), _programs(results)] if in_full else []),
    ]
    means = f"{results.aggregate} means" + " of the heuristics" * (results.aggregate != "geometric")
    notes = [
        f"A ratio above 1 favours {first}. Ratios are {means}, and intervals are over pairs.",
        "The heuristics count patterns in the text. They run, edit and test nothing.",
        *_notes(results, titles, in_full=in_full),
    ]
    return Report(
        title=f"{first} against {second}: {counted(len(results.programs), 'pair')} of "
        + results.corpus,
        tables=tables,
        warnings=[*_warnings(results), *(_verdict(findings) if findings else ())],
        notes=notes,
        document=msgspec.to_builtins(results) | {"gate": msgspec.to_builtins(findings)},
    )


def _described(heading: str, results: Results, names: tuple[str, ...]) -> Table:
    found, rows = results.estimates, []
    for name in names:
        if name in found:
            rows.append([name, *_cells(found[name])])
        elif name in results.not_available:
            rows.append([name, "not available", "", "", "", ""])
    return Table([heading, *_COLUMNS], rows)


def _claims(results: Results, titles: Mapping[str, str]) -> Table:
    rows = [
        [
            name + " (heuristic)" * (name not in results.even_handed),
            *_cells(each),
            titles[each.ahead] if each.ahead else "not shown",
        ]
        for name, each in results.claims.items()
    ]
    return Table(["on equivalent pairs", *_COLUMNS, "ahead"], rows)


def _cells(estimate: Estimate) -> list[str]:
    interval, d = estimate.interval, estimate.cohens_d
    return [
        f"{estimate.ratio:.3f}",
        f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else "not defined",
        _p(estimate.p_holm),
        "-" if d is None else f"{d:.2f}",
        f"{estimate.pairs:,}",
    ]


def _p(p: float | None) -> str:
    return "-" if p is None else "< 0.0001" if p < 0.0001 else f"{p:.4f}"


def _statistics(results: Results, first: str, second: str) -> Table:
    rows = [
        [
            name,
            *(each.means or (None, None)),
            each.t,
            _p(each.p),
            "-" if each.cohens_d is None else effect_label(each.cohens_d),
        ]
        for name, each in results.estimates.items()
    ]
    return Table(["mean scores", first, second, "paired t", "p, uncorrected", "effect"], rows)


def _changes(findings: Findings) -> Table:
    rows = [
        [
            name,
            f"{each.baseline:.3f}",
            f"{each.now:.3f}",
            f"{each.now / each.baseline - 1:+.1%}",
            "regressed" if each.regressed else "ok",
        ]
        for name, each in findings.changes.items()
    ]
    rows += [[name, "", "", "", "missing"] for name in findings.missing_metrics]
    return Table(["on the baseline's pairs", "baseline", "now", "change", "verdict"], rows)


def _problems(results: Results, most: int | None) -> Table:
    rows = [
        [program.name, each.file, each.kind, shortened(" ".join(each.reason.split()), 160)]
        for program in results.programs
        for each in program.problems
    ]
    if most and len(rows) > most:
        rows[most:] = [[f"and {len(rows) - most:,} more", "", "", "--json lists them all"]]
    return Table(["pair", "file", "problem", "reason"], rows)


def _dead(results: Results, titles: Mapping[str, str]) -> Table:
    rows = [[d.detector, titles[d.language], ", ".join(d.metrics)] for d in results.dead_detectors]
    return Table(["detector that fires on no program", "language", "metrics"], rows)


def _programs(results: Results) -> Table:
    rows = [
        [
            program.name,
            program.verdict,
            *(
                f"{program.ratios[name]:.3f}" if has_ratio(program.scores.get(name)) else "-"
                for name in results.rules
            ),
        ]
        for program in results.programs
    ]
    return Table(["pair", "check", *results.rules], rows)


def _warnings(results: Results) -> Iterator[str]:
    verdicts = Counter(program.verdict for program in results.programs)
    if equivalent := verdicts.pop(EQUIVALENT, 0):
        others = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items())
        yield (
            f"A claim rests only on the {counted(equivalent, 'equivalent pair')}"
            f"{f' (the rest: {others})' if others else ''}. Every other figure is descriptive."
        )
    else:
        yield (
            "Every figure is descriptive, as no pair is known to be equivalent. "
            + (
                "To find out, add --check, or run `steelyard pairs check` first."
                if "unchecked" in verdicts
                else "`steelyard pairs check` says why."
            )
        )
    kinds = Counter(each.kind for program in results.programs for each in program.problems)
    if count := kinds["unreadable"]:
        yield f"{counted(count, 'file')} could not be read. Such a pair is in no figure."
    if count := kinds["unparsable"]:
        effect = (
            "has no ratio, and is left out of that mean"
            if results.aggregate == "geometric"
            else "enters that heuristic's mean as 0, or as a tie where it is the divisor"
        )
        yield f"{counted(count, 'file')} did not parse. A score of 0 {effect}."
    for reason in dict.fromkeys(results.not_available.values()):
        names = [name for name, its in results.not_available.items() if its == reason]
        yield f"Not available, as {reason}: {', '.join(names)}."
    if results.overall and len(results.metrics) < len(METRICS):
        yield f"{OVERALL} covers {len(results.metrics)} of the {len(METRICS)} heuristics."


def _verdict(findings: Findings) -> Iterator[str]:
    if fell := [name for name, each in findings.changes.items() if each.regressed]:
        yield f"The gate failed: {listed(fell, 12)} fell by more than {findings.threshold:.1%}."
    if missing := findings.missing_metrics:
        yield f"The gate failed: this run lacks {listed(missing, 12)}."
    if lost := [f"{name} {fate}" for name, fate in findings.missing_pairs.items()]:
        yield f"The gate failed: {listed(lost, 5)}."


def _notes(results: Results, titles: Mapping[str, str], *, in_full: bool) -> Iterator[str]:
    if results.aggregate == "arithmetic":
        yield f"Averaging ratios arithmetically favours {titles[results.languages[0]]}."
    if results.runs > 1:
        yield f"Each pair was measured {results.runs} times, and counts once."
    if results.tokenizer:
        yield f"ModelTokens are those of {results.tokenizer}."
    for name, title in () if in_full else titles.items():
        if dead := [f"`{d.detector}`" for d in results.dead_detectors if d.language == name]:
            yield f"Detectors that fire on no {title} program: {', '.join(dead)}."
    yield f"Evaluation {results.evaluation}"
