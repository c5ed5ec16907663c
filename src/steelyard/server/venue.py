"""Runs evaluations on a server: sends what it lacks, submits, and follows."""

import re
import tempfile
import time
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from steelyard.core.errors import IncompleteError, InputError, Outage, PlatformError, SteelyardError
from steelyard.core.evaluation import Answer, Evaluation
from steelyard.core.jsonvalues import to_json
from steelyard.core.stages import Summary
from steelyard.core.versions import Kind
from steelyard.engine.beginning import Recorded, RunOptions, new_id, plan_for, provenance_for
from steelyard.engine.evaluating import Finished
from steelyard.engine.plan import StoredBenchmark, StoredProgram
from steelyard.engine.results import Exported
from steelyard.engine.trial_run import Arriving
from steelyard.engine.venue import Found, Question, TrialRow, Venue
from steelyard.operations import AddDataset, Cancel
from steelyard.server import calls
from steelyard.server.client import Client
from steelyard.server.login import Login
from steelyard.store import trees
from steelyard.store.evaluations import Stored
from steelyard.store.home import Home
from steelyard.store.rows import opened
from steelyard.store.versions import Published

_DIGESTS = re.compile(rb"\b[0-9a-f]{64}\b")
_OF_THIS_MACHINE = ("machine", "interpreter", "packages")
_ANSWERS_AT_ONCE, _CHARACTERS_AT_ONCE = 500, 4_000_000
_HEARTBEAT_S = 1.0


class ServerVenue(Venue):
    is_here = False

    def __init__(self, login: Login) -> None:
        self._client = Client(login)
        super().__init__(Home(origin=self._client))
        self.callback(self._client.close)

    def ask(self, question: Question[Found]) -> Found:
        if isinstance(question, AddDataset):
            self._send_all_named_in(to_json(question), question.dataset.digest)
        return self._client.ask(question)

    def exported(self, path: str) -> Exported:
        with opened(Path(path)):  # for its messages
            digest = self.home.artifacts.put_file(Path(path))
        self._client.send(self.home.artifacts, [digest])
        return Exported(path, digest)

    def place_of(self, output: str) -> str:
        return f"{self._client.url}/api/outputs/{output}"

    def evaluate(
        self, benchmark: StoredBenchmark, candidate: StoredProgram | Recorded, options: RunOptions
    ) -> Finished:
        options = self._for_workers(options)
        plan = plan_for(benchmark, candidate, options)
        facts = {
            n: v for n, v in provenance_for(plan, options).items() if n not in _OF_THIS_MACHINE
        }
        recorded = candidate if isinstance(candidate, Recorded) else None
        call = calls.Submit(
            id=new_id(),
            plan=plan,
            recorded=recorded and self._stored(recorded),
            version=options.version,
            named=str(options.named) if options.named else None,
            provenance=facts,
            suspected_slow=list(options.suspected_slow),
        )
        self._send_all_named_in(to_json([plan, call.recorded]), benchmark.dataset.digest)
        return self._follow(self._client.ask(call), options, recorded and recorded.arriving)

    def resume(self, reference: str, options: RunOptions) -> Stored:
        return self._follow(self._client.ask(calls.Resume(reference)), options).stored

    def rescore(self, reference: str, benchmark: StoredBenchmark, options: RunOptions) -> Stored:
        self._send_all_named_in(to_json(benchmark), benchmark.dataset.digest)
        return self._follow(
            self._client.ask(calls.Rescore(new_id(), reference, benchmark)), options
        ).stored

    def published(self, kind: Kind, reference: str) -> Published:
        return self._client.ask(calls.GetPublished(kind, reference))

    def trials(self, stored: Stored) -> Generator[TrialRow, None, None]:
        start, evaluation = 0, stored.evaluation
        while start < evaluation.trials and (
            page := self._client.ask(calls.GetTrials(evaluation.id, start))
        ):
            yield from page
            start = page[-1][0] + 1

    def summaries(self, candidate_name: str) -> list[Summary]:
        return self._client.ask(calls.GetSummaries(candidate_name))

    def _run_errand(self, name: str, text: str) -> str:
        self._send_all_named_in(text)
        return self._client.ask(calls.RunErrand(name, text))

    def _send_all_named_in(self, text: str, dataset: str | None = None) -> None:
        """A published artifact is needed if the plan or an item holds its digest."""
        artifacts, named = self.home.artifacts, set(_DIGESTS.findall(text.encode()))
        if dataset and artifacts.path(dataset).exists():
            named.update(_DIGESTS.findall(artifacts.get(dataset)))
        digests = {each.decode() for each in named}.union(trees.files_marked_in(text, artifacts))
        self._client.send(artifacts, [each for each in digests if artifacts.path(each).exists()])

    def _stored(self, recorded: Recorded) -> calls.RecordedAnswers:
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines(
                to_json(msgspec.to_builtins(pair)) + "\n" for pair in recorded.answers()
            )
            file.flush()
            answers = self.home.artifacts.put_file(Path(file.name))
        origin = recorded.origin and recorded.origin.evaluation.id
        return calls.RecordedAnswers(recorded.name, recorded.digest, answers, origin)

    def _follow(
        self, evaluation: Evaluation, options: RunOptions, arriving: Arriving | None = None
    ) -> Finished:
        options.announce(evaluation)
        follower = _Follower(self._client, evaluation.id, options)
        try:
            if arriving:
                follower.relay(arriving)
            if not options.detach:
                follower.wait()
            return Finished(*self._client.ask(calls.GetEvaluation(evaluation.id)))
        except Outage as error:
            way_on = f"To follow it again: steelyard benchmark resume {evaluation.id[:8]}"
            raise IncompleteError(str(error), evaluation.id, way_on) from None


class _Follower:
    def __init__(self, client: Client, evaluation_id: str, options: RunOptions) -> None:
        self._client, self._id, self._options = client, evaluation_id, options
        self._waiting: str | None = None

    def wait(self) -> None:
        while self._goes_on(self._client.ask(calls.GetProgress(self._id, _HEARTBEAT_S))):
            time.sleep(0.02)

    def relay(self, arriving: Arriving) -> None:
        """The model is asked from here, so its key never leaves this machine."""
        sent_at = time.monotonic()
        try:
            with closing(arriving(self._options.suspected_slow)) as batches:
                for batch in batches:
                    if batch or time.monotonic() - sent_at > _HEARTBEAT_S:
                        for some in _in_portions(batch):
                            self._goes_on(self._client.ask(calls.AddAnswers(self._id, some)))
                        sent_at = time.monotonic()
                    if not batch:
                        time.sleep(0.025)
        except BaseException as error:
            if not isinstance(error, Outage | IncompleteError):
                with suppress(SteelyardError):
                    self._client.ask(Cancel(self._id))
            if isinstance(error, PlatformError | OSError):
                raise IncompleteError(str(error), self._id) from None
            raise

    def _goes_on(self, progress: calls.Progress) -> bool:
        self._options.show_progress(progress.finished, progress.trials)
        if progress.waiting and progress.waiting != self._waiting:
            self._options.show_waiting(progress.waiting)
        self._waiting = progress.waiting
        if progress.state in ("running", "complete"):
            return progress.state == "running"
        if progress.exit_status == InputError.exit_status:
            raise InputError(progress.error)
        raise IncompleteError(progress.error or "", self._id)


def _in_portions(
    answers: Iterable[tuple[int, Answer]],
) -> Generator[list[tuple[int, Answer]], None, None]:
    """At least one, which may be empty."""
    some: list[tuple[int, Answer]] = []
    size = 0
    for pair in answers:
        if len(some) == _ANSWERS_AT_ONCE or size > _CHARACTERS_AT_ONCE:
            yield some
            some, size = [], 0
        some.append(pair)
        size += len(pair[1].value or "")
    yield some
