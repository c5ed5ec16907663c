"""What `steelyard code evaluate` and `steelyard code generate` report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from steelyard.core.wording import counted, listed
from steelyard.report.generation import account_notes, account_warnings
from steelyard.report.model import Figure, Report, Section, evaluation_document
from steelyard.suites.code.evaluate import CodeEvaluation
from steelyard.suites.code.generation import Generated
from steelyard.suites.code.settings import JudgeSettings


def code_report(result: CodeEvaluation) -> Report:
    scores = result.scores()
    name, subset = result.task_set.name, scores.get("subset")
    part = f", {subset['tasks']} of {subset['of']} tasks" if subset else ""
    # Scripts written for EvalPlus look for these headings.
    headings = {
        "base": f"{name} (base tests{part})",
        "plus": f"{name}+ (base + extra tests{part})",
    }
    sections = [
        Section(
            headings[tests],
            tests,
            [Figure(k, value, scores["intervals"][tests][k]) for k, value in figures.items()],
        )
        for tests, figures in scores["pass_at_k"].items()
        if figures
    ]
    return Report(
        sections=sections,
        warnings=list(_warnings(result)),
        notes=list(_notes(result)),
        document=_document(result, scores),
    )


def generation_report(generated: Generated) -> Report:
    return Report(
        warnings=list(_generation_warnings(generated)),
        notes=list(_generation_notes(generated)),
        document=generated.document(),
    )


def _generation_warnings(generated: Generated) -> Iterator[str]:
    yield from account_warnings(generated.account, generated.request.order, generated.pinned)
    if others := generated.saved.other_tasks:
        doubt = "" if generated.pinned else " Check that the server had the same model then."
        yield f"The sample files also hold {counted(others, 'task')} from earlier runs.{doubt}"


def _generation_notes(generated: Generated) -> Iterator[str]:
    saved = generated.saved
    yield from account_notes(generated.account)
    yield f"Samples: {saved.samples}"
    yield f"Replies as they came: {saved.raw}"
    if saved.moved_to:
        yield f"Files from an earlier run are now in {saved.moved_to}"


def source_warnings(
    dataset: str, unknown: Mapping[str, int], generated: Generated | None, settings: JudgeSettings
) -> Iterator[str]:
    if generated:
        yield from _generation_warnings(generated)
    if unknown:
        yield (
            f"Left out {counted(sum(unknown.values()), 'row')} for "
            f"{counted(len(unknown), 'task')} that {dataset} lacks: {listed(list(unknown), 25)}."
        )
    if settings.sandbox == "none":
        yield "The samples ran without the sandbox."


def subset_warning(missing: Sequence[str]) -> Iterator[str]:
    if missing:
        yield (
            f"These scores cover a subset. There is no sample for {counted(len(missing), 'task')}: "
            f"{listed(missing, 5)}."
        )


def source_notes(generated: Generated | None, extracted: int, samples: int) -> Iterator[str]:
    if generated:
        yield from _generation_notes(generated)
    if extracted:
        yield (
            f"Extracted the code from {extracted:,} of {counted(samples, 'sample')}. "
            "--no-sanitize judges them as given."
        )


def _warnings(result: CodeEvaluation) -> Iterator[str]:
    if result.task_set.note:
        yield result.task_set.note
    yield from subset_warning(result.missing_tasks)
    for module, count in list(result.summary.annotations["missing_modules"].items())[:10]:
        yield (
            f"{counted(count, 'sample')} failed for lack of the module {module}. "
            "If samples may use it, install it beside Steelyard and run again."
        )
    settings = result.request.judging.settings
    yield from source_warnings(
        result.task_set.name, result.unknown_tasks, result.generated, settings
    )


def _notes(result: CodeEvaluation) -> Iterator[str]:
    counts = result.samples_by_task
    if left_out := result.ks_left_out:
        fewest = min(counts, key=counts.__getitem__)
        who = "each task" if len(set(counts.values())) == 1 else fewest
        names = " and ".join(f"pass@{k}" for k in left_out)
        yield f"Left out {names}, as {who} has only {counted(counts[fewest], 'sample')}."
    total = result.evaluation.trials
    yield from source_notes(result.generated, result.extracted, total)
    yield (
        f"{counted(total, 'sample')} for {counted(len(counts), 'task')}: "
        f"{result.judged:,} judged, {total - result.judged:,} reused from copies or earlier runs."
    )
    if failures := result.summary.annotations["failures"]:
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in failures.items())
        yield f"{sum(failures.values()):,} failed: {kinds}."
    yield f"Verdicts, with the reason for each failure: {result.results_file}"
    yield f"Evaluation {result.evaluation.id}"


def _document(result: CodeEvaluation, scores: dict[str, Any]) -> dict[str, Any]:
    return {
        **evaluation_document(result.evaluation),
        **scores,
        "samples": result.evaluation.trials,
        "judged": result.judged,
        "extracted": result.extracted,
        "k_left_out": result.ks_left_out,
        "unknown_tasks": result.unknown_tasks,
        "results_file": str(result.results_file),
    }
