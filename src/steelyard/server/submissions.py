"""Checks what a client has submitted, publishes it, and hands it to the runner."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from steelyard.core.digests import DIGEST
from steelyard.core.errors import InputError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.release import VERSION
from steelyard.core.versions import check_name
from steelyard.engine.beginning import MAX_TRIALS, Opening, Recorded, RunOptions, plan_for, publish
from steelyard.engine.datasets import check_dataset
from steelyard.engine.evaluating import content_key, require_resumable, to_take_up
from steelyard.engine.plan import Plan, StoredProgram
from steelyard.engine.publish import with_dataset
from steelyard.engine.rescoring import rescoring
from steelyard.engine.reuse import purity_of
from steelyard.server.calls import RecordedAnswers, Rescore, Submit
from steelyard.server.runner import Runner, check_answers
from steelyard.store import evaluations, trees, versions
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored


def submit(runner: Runner, call: Submit, submitter: str) -> Evaluation:
    database, plan = runner.database, replace(call.plan, scope=None)
    _check(database, plan)
    candidate = _recorded(database, call.recorded, plan) if call.recorded else plan.candidate
    if candidate is None:
        raise InputError("An evaluation needs a candidate, or recorded answers.")
    named = None
    if call.named:
        with database.reading() as connection:
            named = versions.find(connection, "candidate", call.named).version
        if named.digest != candidate.digest:
            raise InputError(f"{named} is published with other content.")
    slow = [
        position
        for position in dict.fromkeys(call.suspected_slow)
        if position < plan.benchmark.dataset.size
    ]
    options = RunOptions(version=call.version, named=named, suspected_slow=slow)
    opening = Opening(call.id, call.provenance, content_key(plan, candidate), submitter)
    return _begun(runner, plan, candidate, options, opening)


def rescore(runner: Runner, call: Rescore, submitter: str) -> Evaluation:
    database = runner.database
    _check(database, Plan(benchmark=call.benchmark, candidate=None, repeats=1))
    recorded, options = rescoring(database, call.evaluation, call.benchmark, RunOptions())
    assert recorded.origin
    origin = Plan.from_text(recorded.origin.plan)
    plan = replace(
        plan_for(call.benchmark, recorded, options), folder=origin.folder, worker=origin.worker
    )
    facts = {"steelyard": VERSION, "protocol": call.benchmark.protocol, **options.provenance}
    return _begun(runner, plan, recorded, options, Opening(call.id, facts, None, submitter))


def resume(runner: Runner, reference: str, submitter: str) -> Evaluation:
    with runner.database.reading() as connection:
        stored = evaluations.find(connection, reference)
    if stored.evaluation.state != "complete":
        with runner.database.crew(None, patient=True) as workers:
            require_resumable(runner.database, workers, stored)
        if stored.evaluation.state != "running":
            runner.database.require_same_workers(stored)
    return _resumed(runner, stored, submitter)


def _resumed(runner: Runner, stored: Stored, submitter: str | None) -> Evaluation:
    """One that is running is simply followed."""
    is_ours = stored.evaluation.state == "running" and stored.submitter
    if stored.evaluation.state == "complete" or is_ours:
        runner.take_up(stored)  # an earlier call's commit may have been all that happened
        return stored.evaluation
    if (lock := runner.lock(stored.evaluation.id)) is None:
        return stored.evaluation
    with lock, runner.database.writing() as connection:
        evaluations.set_state(connection, stored.key, "running")
        evaluations.set_columns(connection, stored.key, submitter=submitter)
    running = replace(stored.evaluation, state="running", error=None)
    runner.take_up(stored._replace(evaluation=running, submitter=submitter))
    return running


def _begun(
    runner: Runner,
    plan: Plan,
    candidate: StoredProgram | Recorded,
    options: RunOptions,
    opening: Opening,
) -> Evaluation:
    database, plan = runner.database, replace(plan, on_cluster=True)
    if repeated := _with_id(database, opening.id):
        runner.take_up(repeated)  # its commit may have been all that happened
        return repeated.evaluation
    if same := to_take_up(database, opening.content_key, plan):
        return _resumed(runner, same, opening.submitter)
    (workers := database.crew(plan, patient=True)).check()
    if (lock := runner.lock(opening.id)) is None:
        raise InputError(f"Evaluation {opening.id} is being submitted already.")
    with lock:
        facts = {**opening.provenance, "submitted_by": opening.submitter}
        facts.pop("workers", None)  # only the run itself can say
        stored = _with_id(database, opening.id) or publish(
            database, plan, candidate, options, opening._replace(provenance=facts)
        )
    runner.take_up(stored, options.suspected_slow, workers)
    return stored.evaluation


def _with_id(database: Database, evaluation_id: str) -> Stored | None:
    with database.reading() as connection:
        return next(iter(evaluations.newest(connection, 1, id=evaluation_id)), None)


def _check(database: Database, plan: Plan) -> None:
    benchmark, artifacts = plan.benchmark, database.home.artifacts
    check_name("benchmark", benchmark.name)
    check_dataset(database, benchmark.dataset)
    if with_dataset(benchmark, benchmark.dataset).digest != benchmark.digest:
        raise InputError(f"The digest of {benchmark.name} is not that of its parts.")
    counts = [plan.repeats] if isinstance(plan.repeats, int) else plan.repeats
    fits = isinstance(plan.repeats, int) or len(counts) == benchmark.dataset.size
    if not fits or min(counts) < 1 or plan.trials > MAX_TRIALS:
        raise InputError(f"Each item needs 1 trial or more, and all at most {MAX_TRIALS:,}.")
    needed = trees.files_marked_in(to_json(plan.settings), artifacts)
    for program in filter(
        None, (plan.candidate, benchmark.evaluator, benchmark.reducer, benchmark.figures)
    ):
        check_name("program", program.name)
        check_name("pool", program.needs.pool)
        if not DIGEST.fullmatch(program.digest):
            raise InputError(f"The program {program.name} has no digest.")
        needed += [file.digest for file in program.files.values()]
    if missing := artifacts.fetch(needed):
        raise InputError(f"The artifact {missing[0]} has not been sent.")
    try:
        purity_of(plan)
    except (ImportError, AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"The evaluator {benchmark.evaluator.name} cannot take these settings."
        ) from None


def _recorded(database: Database, given: RecordedAnswers, plan: Plan) -> Recorded:
    check_name("candidate", given.name)
    artifacts, origin = database.home.artifacts, None
    if artifacts.fetch([given.answers]):
        raise InputError(f"The answers of {given.name} have not been sent.")
    if given.origin:
        with database.reading() as connection:
            origin = evaluations.find(connection, given.origin)

    def answers() -> Iterator[tuple[int, Answer]]:
        with artifacts.open(given.answers) as lines:
            for line in lines:
                try:
                    pair = msgspec.convert(from_json(line.decode()), tuple[int, Answer])
                except (ValueError, RecursionError) as error:
                    raise InputError(
                        f"The answers of {given.name} cannot be read: {error}."
                    ) from None
                check_answers([pair], plan.trials)
                yield pair

    return Recorded(given.name, given.digest, plan.repeats, answers, plan.candidate, origin)
