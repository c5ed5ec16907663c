"""Results in the form that Calor's website reads."""

from statistics import fmean, stdev
from typing import Any

import msgspec

from steelyard.core.release import VERSION
from steelyard.stats.evidence import effect_label
from steelyard.stats.intervals import CONFIDENCE
from steelyard.suites.pairs.static.analysis import is_significant
from steelyard.suites.pairs.static.results import Estimate, ProgramResult, Results


def website_document(results: Results, keys: list[str], *, statistical: bool) -> dict[str, Any]:
    """`keys` are the languages as fields spell them, such as the `cSharp` of `cSharpWins`."""
    metrics = {name: _metric(each, results.languages) for name, each in results.metrics.items()}
    winners = [each["winner"] for each in metrics.values()]
    document = {
        "version": "1.0",
        "timestamp": results.date,
        "commit": results.commit,
        "frameworkVersion": VERSION,
        "summary": {
            "overallAdvantage": results.overall and round(results.overall.ratio, 2),
            "programCount": sum(bool(program.scores) for program in results.programs),
            "metricCount": len(metrics),
            **{f"{k}Wins": winners.count(n) for k, n in zip(keys, results.languages, strict=True)},
            "statisticalRunCount": results.runs,
        },
        "metrics": metrics,
        "programs": [_program(program, results, keys) for program in results.programs],
        "statisticalAnalysis": _analysis(results) if statistical else None,
        # The format has no place for these, and its winners must not pass for findings.
        "descriptive": True,
        "aggregate": results.aggregate,
        "notAvailable": results.not_available,
        "claims": {name: each.ahead for name, each in results.claims.items()},
    }
    tidy: dict[str, Any] = _tidied(msgspec.to_builtins(document))
    return tidy


def _metric(estimate: Estimate, languages: tuple[str, str]) -> dict[str, Any]:
    ratio, d = round(estimate.ratio, 2), estimate.cohens_d
    return {
        "ratio": ratio,
        "winner": "tie" if ratio == 1 else languages[ratio < 1],
        "ci95": estimate.interval,
        "significant": is_significant(estimate),
        "pValue": _p(estimate),
        "effectSize": d,
        "effectInterpretation": None if d is None else effect_label(d),
    }


def _p(estimate: Estimate) -> float | None:
    """Four decimals must not round it to 0."""
    return None if estimate.p_holm is None else max(estimate.p_holm, 0.0001)


def _program(program: ProgramResult, results: Results, keys: list[str]) -> dict[str, Any]:
    ratios = {name: ratio for name, ratio in program.ratios.items() if name in results.metrics}
    failed = {problem.language for problem in program.problems}
    return {
        "id": program.id,
        "name": program.name,
        "level": program.level,
        "features": program.features,
        **{f"{k}Success": n not in failed for k, n in zip(keys, results.languages, strict=True)},
        "advantage": fmean(ratios.values()) if ratios else None,
        "metrics": ratios,
    }


def _analysis(results: Results) -> dict[str, Any]:
    details = {}
    for name, each in results.metrics.items():
        ratios = [program.ratios[name] for program in results.programs if name in program.ratios]
        low, high = each.interval or (None, None)
        details[name] = {
            "mean": each.ratio,
            "stdDev": stdev(ratios) if len(ratios) > 1 else None,
            "ci95Lower": low,
            "ci95Upper": high,
            "cohensD": each.cohens_d,
            "pValue": _p(each),
            "significant": is_significant(each),
        }
    return {
        "runCount": results.runs,
        "confidenceLevel": CONFIDENCE,
        "significantCategories": [name for name, each in details.items() if each["significant"]],
        "categoryDetails": details,
    }


def _tidied(value: Any, decimals: int = 3) -> Any:
    """Rounded, and without nulls."""
    if isinstance(value, dict):
        present = {key: each for key, each in value.items() if each is not None}
        return {key: _tidied(each, 4 if key == "pValue" else 3) for key, each in present.items()}
    if isinstance(value, list | tuple):
        return list(map(_tidied, value))
    return round(value, decimals) if isinstance(value, float) else value
