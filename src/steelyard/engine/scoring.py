"""In a worker: takes trials of one item through the candidate and the evaluator."""

import os
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct, msgpack
from msgspec.structs import replace

from steelyard.core.errors import ProgramError
from steelyard.core.evaluation import Answer, Score
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.stages import CandidateError, CandidateResult, EvaluationInput, ItemResult
from steelyard.core.wording import printable
from steelyard.engine.answering import Candidate
from steelyard.engine.calling import Stage, plan_here, worker_home
from steelyard.engine.folders import artifact_paths
from steelyard.engine.items import InputFiles, item_from
from steelyard.engine.wire import WORKER_NAME


class Trials(Struct, frozen=True, array_like=True):
    """A unit of work. A missing answer is the candidate's to give."""

    item: bytes
    first_repeat: int
    answers: list[Answer | None]


def result_from(score: Score) -> ItemResult:
    metrics, evidence = from_json(score.metrics), from_json(score.evidence)
    return ItemResult(outcome=score.outcome, metrics=metrics, evidence=evidence)


class Answerer:
    """Notes each `Answer` as the candidate gives it, and returns nothing."""

    def __init__(self, settings: bytes) -> None:
        self._plan = plan = plan_here(settings)
        self._files = InputFiles(worker_home())
        self._candidate = plan.candidate and Candidate(plan.candidate, plan.folder)
        self._decode = msgpack.Decoder(Trials).decode
        self._encode = msgpack.Encoder().encode

    def __call__(self, unit: bytes, note: Callable[[bytes], None]) -> bytes:
        self._answers(self._decode(unit), note)
        return b""

    def _answers(self, trials: Trials, note: Callable[[bytes], None]) -> list[Answer]:
        answers = []
        for answer in trials.answers:
            if answer is None:
                assert self._candidate
                # Each call gets a copy of its own, whatever the last one did to it.
                answer = self._candidate.answer(item_from(trials.item, self._files).input)
                note(self._encode(answer))
            answers.append(answer)
        return answers


class FirstAnswerer(Answerer):
    """Gives only the first answer that is missing, so that no other is blamed for what it does."""

    def __call__(self, unit: bytes, note: Callable[[bytes], None]) -> bytes:
        self._answers(replace(self._decode(unit), answers=[None]), note)
        return b""


class Scorer(Answerer):
    """Goes on to the evaluator, and returns a list of `Score`."""

    def __init__(self, settings: bytes) -> None:
        super().__init__(settings)
        self._context = self._plan.context
        self._artifacts = worker_home().outputs
        self._evaluator = Stage("evaluator", self._plan.benchmark.evaluator, self._plan.folder)
        self._worker = os.environ.get(WORKER_NAME)

    def __call__(self, unit: bytes, note: Callable[[bytes], None]) -> bytes:
        trials = self._decode(unit)
        results = list(map(self._candidate_result, self._answers(trials, note)))
        item = item_from(trials.item, self._files)
        requests = [
            EvaluationInput(item=item, candidate=result, context=self._context, repeat=repeat)
            for repeat, result in enumerate(results, trials.first_repeat)
        ]
        return self._encode(self._scores(f" on the item {item.id}", requests))

    def _candidate_result(self, answer: Answer) -> CandidateResult:
        return CandidateResult(
            state="failed" if answer.error else "succeeded",
            value=answer.value and from_json(answer.value),
            error=CandidateError(**from_json(answer.error)) if answer.error else None,
            artifacts=artifact_paths(self._artifacts, answer.artifacts),
            wall_s=answer.wall_s,
            cpu_s=answer.cpu_s,
        )

    def _scores(self, subject: str, requests: list[EvaluationInput]) -> list[Score]:
        evaluator = self._evaluator
        start = time.perf_counter()
        if evaluator.needs.together:
            results = evaluator.call_or_stop(subject, requests)
            if not isinstance(results, list) or len(results) != len(requests):
                raise ProgramError(
                    f"{evaluator.title} must return a list with a result for each trial{subject}."
                )
        else:
            results = [evaluator.call_or_stop(subject, requests[0])]
        wall_s = (time.perf_counter() - start) / len(requests)
        artifacts = evaluator.folder.collect()
        return [self._score(subject, result, artifacts, wall_s) for result in results]

    def _score(self, subject: str, result: Any, artifacts: str | None, wall_s: float) -> Score:
        title = self._evaluator.title
        if not isinstance(result, ItemResult):
            kind = type(result).__name__
            raise ProgramError(f"{title} returned a {kind}{subject}. Return an ItemResult.")
        metrics = to_json(self._evaluator.checked_metrics(subject, result.metrics))
        try:
            evidence = to_json(result.evidence)
        except (TypeError, ValueError, RecursionError) as error:
            raise ProgramError(f"{title} gave evidence{subject} in which {error}.") from None
        return Score(
            printable(str(result.outcome)), metrics, evidence, artifacts, wall_s, self._worker
        )
