"""What `steelyard code inputgen` reports."""

from collections import Counter
from collections.abc import Iterator

from msgspec import to_builtins

from steelyard.core.wording import counted, listed
from steelyard.report.generation import account_notes, account_warnings
from steelyard.report.model import Report
from steelyard.suites.code.inputgen.generate import Inputgen
from steelyard.suites.code.inputgen.growing import SET_ORDER
from steelyard.suites.code.report import source_warnings


def inputgen_report(result: Inputgen) -> Report:
    outcomes = result.outcomes
    document = {
        "output": str(result.output),
        "settings": to_builtins(result.request.growth),
        "plus_before": sum(each.plus_before for each in outcomes),
        "plus_after": sum(each.plus_after for each in outcomes),
        "without_contract": _without_contract(result),
        "unknown_tasks": result.unknown_tasks,
        "generation": result.suggested and to_builtins(result.suggested.account),
        "tasks": {each.task_id: to_builtins(each) for each in outcomes},
    }
    return Report(warnings=list(_warnings(result)), notes=list(_notes(result)), document=document)


def _without_contract(result: Inputgen) -> list[str]:
    return [o.task_id for o in result.outcomes if o.growth and not o.growth.has_contract]


def _warnings(result: Inputgen) -> Iterator[str]:
    request, outcomes = result.request, result.outcomes
    if result.task_set.note:
        yield result.task_set.note
    if request.seeds and (suggested := result.suggested):
        yield from account_warnings(suggested.account, request.seeds.order, suggested.pinned)
    tasks_by_warning = {
        "There is no contract for {}, so the new inputs have the seeds' types but may not be "
        "valid": _without_contract(result),
        "The contract refuses some base input of {}": [
            o.task_id for o in outcomes if o.growth and o.growth.base_against_contract
        ],
        "The reference's output varies from run to run for {}, so even the tests that were kept "
        "may be unsound": [
            o.task_id for o in outcomes if o.growth and "output varies" in o.growth.rejected
        ],
        "The reference's output follows the order of a set for {}, so sort it, or a right "
        "solution may fail": [
            o.task_id for o in outcomes if o.growth and SET_ORDER in o.growth.rejected
        ],
        "No new valid input was found for {}": [
            o.task_id for o in outcomes if o.growth and not o.growth.added
        ],
        "Kept every test of {}, for lack of samples": [
            o.task_id for o in outcomes if request.reduce_by and not o.reduction
        ],
        "Kept every test of {}, as a smaller suite let a wrong sample pass": [
            o.task_id for o in outcomes if o.reduction and not o.reduction.verified
        ],
    }
    for warning, tasks in tasks_by_warning.items():
        if tasks:
            yield f"{warning.format(counted(len(tasks), 'task'))}: {listed(tasks)}."
    settings = request.judging.settings
    yield from source_warnings(result.task_set.name, result.unknown_tasks, None, settings)


def _notes(result: Inputgen) -> Iterator[str]:
    outcomes = result.outcomes
    growths = [each.growth for each in outcomes if each.growth]
    if result.suggested:
        yield from account_notes(result.suggested.account)
        kept, given = sum(g.from_model for g in growths), sum(map(len, result.suggested.by_task))
        yield f"Kept {kept:,} of the model's {counted(given, 'input')}."
    if growths:
        added = sum(growth.added for growth in growths)
        yield f"Added {counted(added, 'test')} to {counted(len(growths), 'task')}."
    if rejected := sum((Counter(growth.rejected) for growth in growths), Counter[str]()):
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.most_common())
        yield f"Left out {counted(rejected.total(), 'input')}: {reasons}."
    if reductions := [each.reduction for each in outcomes if each.reduction]:
        caught = counted(sum(reduction.caught for reduction in reductions), "sample")
        yield f"Judged again, the reduced suite still catches the {caught} beyond the base tests."
    before, after = sum(o.plus_before for o in outcomes), sum(o.plus_after for o in outcomes)
    yield f"{counted(after, 'plus test')}, from {before:,}: {result.output}"
