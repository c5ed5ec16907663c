"""What `steelyard pairs check` has to say."""

from collections import Counter
from typing import Any

from msgspec import to_builtins

from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import counted, shortened
from steelyard.report.blocks import Table
from steelyard.report.model import Report, evaluation_document
from steelyard.suites.pairs.corpus import Corpus
from steelyard.suites.pairs.equivalence.checking import Checked
from steelyard.suites.pairs.equivalence.verdicts import VERDICTS, Difference, Finding

_LONGEST_VALUE = 120


def check_report(corpus: Corpus, checked: Checked) -> Report:
    findings, counts = checked.findings, Counter(checked.verdicts.values())
    flagged = [(name, "; ".join(each.flags)) for name, each in findings.items() if each.flags]
    titles = {language.name: language.title for language in corpus.languages}
    rows = [(name, each.verdict, _grounds(each, titles)) for name, each in findings.items()]
    totals = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS)
    notes = [f"{totals}; {len(flagged):,} flagged for their structure."]
    if counts["equivalent"]:
        notes.append("Equivalent means that no input tried showed a difference. It is no proof.")
    unverified = counted(counts["unverified"], "pair")
    return Report(
        title=f"{corpus.name}: {' and '.join(titles.values())}",
        tables=[Table(("Pair", "Verdict", "Grounds"), rows), Table(("Flagged", "Why"), flagged)],
        warnings=[f"{unverified} could not be verified."] if counts["unverified"] else [],
        notes=[*notes, f"Evaluation {checked.evaluation.id}"],
        document={
            **evaluation_document(checked.evaluation),
            "languages": [language.name for language in corpus.languages],
            "counts": {verdict: counts[verdict] for verdict in VERDICTS}
            | {"flagged": len(flagged)},
            "pairs": to_builtins(findings),
        },
    )


def _grounds(finding: Finding, titles: dict[str, str]) -> str:
    if finding.difference:
        return _described(finding.difference, titles)
    aside = f" ({finding.set_aside:,} more set aside)" if finding.set_aside else ""
    return finding.reason or f"on {counted(finding.inputs, 'input')}{aside}"


def _described(difference: Difference, titles: dict[str, str]) -> str:
    arguments = shortened(", ".join(map(to_json, difference.input)), _LONGEST_VALUE)
    call = f"{difference.function}({arguments})" if difference.function else f"stdin {arguments}"
    if difference.after_calls:
        call += f", after {counted(difference.after_calls, 'other call')}"
    results = (f"{titles[name]} {_did(result)}" for name, result in difference.results.items())
    return f"{call}: {', '.join(results)}"


def _did(result: dict[str, Any]) -> str:
    deeds = [f"prints {_short(result['printed'])}"] if result["printed"] else []
    if result["stopped"]:
        deeds.append(f"stops ({result['stopped']})")
    elif result["raised"]:
        deeds.append(f"raises {shortened(result['raised']['type'], _LONGEST_VALUE)}")
    elif result["value"] is not None or not deeds:
        deeds.append(f"returns {_short(result['value'])}")
    for position, each in (result["changed"] or {}).items():
        deeds.append(f"changes argument {int(position) + 1} to {_short(each)}")
    return " and ".join(deeds)


def _short(value: Any) -> str:
    return shortened(to_json(value), _LONGEST_VALUE)
