"""What can be asked of a server alone: to run evaluations, and about its tokens and workers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct

from steelyard.cluster.certificates import Credentials
from steelyard.cluster.messages import Member
from steelyard.core.digests import digest_bytes
from steelyard.core.evaluation import Answer, Evaluation, State
from steelyard.core.release import VERSION
from steelyard.core.stages import Summary
from steelyard.core.versions import Kind
from steelyard.engine.plan import Plan, StoredBenchmark
from steelyard.engine.venue import TrialRow, run_errand, summaries_of
from steelyard.operations import Count, Operation
from steelyard.store import evaluations, tokens, trees, trials, versions
from steelyard.store.evaluations import Stored
from steelyard.store.tokens import Role, Token

if TYPE_CHECKING:
    from steelyard.server.desk import Desk

Digest = Annotated[str, Meta(pattern="^[0-9a-f]{64}$", max_length=64)]
EvaluationId = Annotated[
    str, Meta(pattern="^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", max_length=36)
]

MAX_DAYS = 36_500
MAX_ARTIFACTS_AT_ONCE = 1000
MSGPACK = "application/msgpack"

_TRIALS_ON_A_PAGE, _PAGE_CHARACTERS = 5000, 8_000_000


class Progress(Struct, frozen=True):
    state: State
    finished: int
    trials: int
    waiting: str | None
    error: str | None
    exit_status: int | None


class RecordedAnswers(Struct, frozen=True):
    name: str
    digest: Digest
    answers: Digest
    """Of an artifact with a line of JSON for each answer so far: its trial's number, and it."""
    origin: EvaluationId | None = None


class Submit(Operation, frozen=True, kw_only=True):
    """Publish an evaluation's parts, and run it. Sending the same `id` again changes nothing."""

    route, role = "POST /api/evaluations", "publish"
    id: EvaluationId
    plan: Plan
    recorded: RecordedAnswers | None = None
    version: int | None = None
    named: str | None = None
    """The published version that the candidate was asked for by."""
    provenance: Mapping[str, Any] = {}
    suspected_slow: Sequence[Count] = ()

    def serve(self, desk: "Desk", caller: Token) -> Evaluation:
        from steelyard.server.submissions import submit

        return submit(desk.runner, self, caller.name)


class Rescore(Operation, frozen=True):
    """Score an evaluation's answers by another rule, as a new evaluation."""

    route, role = "POST /api/evaluations/rescore", "publish"
    id: EvaluationId
    evaluation: str
    benchmark: StoredBenchmark

    def serve(self, desk: "Desk", caller: Token) -> Evaluation:
        from steelyard.server.submissions import rescore

        return rescore(desk.runner, self, caller.name)


class Resume(Operation, frozen=True):
    """Go on with an incomplete evaluation."""

    route, role = "POST /api/evaluations/resume", "publish"
    evaluation: str

    def serve(self, desk: "Desk", caller: Token) -> Evaluation:
        from steelyard.server.submissions import resume

        return resume(desk.runner, self.evaluation, caller.name)


class AddAnswers(Operation, frozen=True):
    """A model's answers, as they arrive. With none, it says that more are coming."""

    route, role = "POST /api/evaluations/answers", "publish"
    evaluation: EvaluationId
    answers: list[tuple[Count, Answer]]

    def serve(self, desk: "Desk", caller: Token) -> Progress:
        desk.runner.add_answers(self.evaluation, self.answers)
        return GetProgress(self.evaluation).serve(desk, caller)


class GetProgress(Operation, frozen=True):
    """How far an evaluation is, and what it waits for."""

    route = "GET /api/evaluations/progress"
    evaluation: str
    wait_s: Annotated[float, Meta(ge=0, le=5)] = 0
    """For its end, first. This needs its whole id."""

    def serve(self, desk: "Desk", caller: Token) -> Progress:
        desk.runner.wait_for(self.evaluation, self.wait_s)
        with desk.database.reading() as connection:
            stored = evaluations.find(connection, self.evaluation)
            finished, it = trials.count_scored(connection, stored.key), stored.evaluation
        return Progress(it.state, finished, it.trials, it.waiting, it.error, stored.exit_status)


class GetEvaluation(Operation, frozen=True):
    """An evaluation as it is stored, and how many of its scores were not reused."""

    route = "GET /api/evaluations"
    evaluation: str

    def serve(self, desk: "Desk", caller: Token) -> tuple[Stored, int]:
        with desk.database.reading() as connection:
            stored = evaluations.find(connection, self.evaluation)
            return stored, trials.count_scored(connection, stored.key, reused=False)


class GetTrials(Operation, frozen=True):
    """Some trials as they are stored, from the number `start` on."""

    route = "GET /api/evaluations/trials"
    evaluation: str
    start: Count = 0

    def serve(self, desk: "Desk", caller: Token) -> list[TrialRow]:
        page, size = [], 0
        with desk.database.reading() as connection:
            key = evaluations.find(connection, self.evaluation).key
            for row in trials.all_trials(
                connection, key, range(self.start, self.start + _TRIALS_ON_A_PAGE)
            ):
                page.append(row)
                if (
                    size := size + len(row[1].value or "") + len(row[2].evidence if row[2] else "")
                ) > _PAGE_CHARACTERS:
                    break
        return page


class GetSummaries(Operation, frozen=True):
    """Those of a candidate's complete evaluations, newest first."""

    route = "GET /api/summaries"
    candidate: str

    def serve(self, desk: "Desk", caller: Token) -> list[Summary]:
        return summaries_of(desk.database, self.candidate)


class GetPublished(Operation, frozen=True):
    """A published version, with its manifest."""

    route = "GET /api/versions"
    kind: Kind
    name: str

    def serve(self, desk: "Desk", caller: Token) -> versions.Published:
        with desk.database.reading() as connection:
            return versions.find(connection, self.kind, self.name)


class FindMissing(Operation, frozen=True):
    """Which of these artifacts the server lacks."""

    route, role = "POST /api/missing-artifacts", "publish"
    digests: list[Digest]

    def serve(self, desk: "Desk", caller: Token) -> list[str]:
        return desk.database.home.artifacts.fetch(self.digests)


class PutArtifacts(Operation, frozen=True):
    """Send several small artifacts at once. Gives their digests."""

    route, role = "POST /api/artifacts", "publish"
    contents: Annotated[list[bytes], Meta(max_length=MAX_ARTIFACTS_AT_ONCE)]

    def serve(self, desk: "Desk", caller: Token) -> list[str]:
        digests = list(map(digest_bytes, self.contents))
        for digest, content in zip(digests, self.contents, strict=True):
            with desk.database.home.artifacts.receiving(digest) as file:
                file.write(content)
        return digests


class RunErrand(Operation, frozen=True):
    """Call a function of a built-in suite on a worker, as to build programs."""

    route, role = "POST /api/errands", "publish"
    function: Annotated[str, Meta(pattern=r"^steelyard\.suites\.[a-z_.]+:[a-z_]+$", max_length=200)]
    argument: str

    def serve(self, desk: "Desk", caller: Token) -> str:
        trees.files_marked_in(self.argument, desk.database.home.artifacts)
        return run_errand(desk.database, self.function, self.argument)


class ListWorkers(Operation, frozen=True):
    """The workers, and why the scheduler cannot be reached if it cannot."""

    route = "GET /api/workers"

    def serve(self, desk: "Desk", caller: Token) -> tuple[list[Member], str | None]:
        connection = desk.database.connection
        connection.refresh()
        return sorted(
            connection.members.values(), key=lambda it: (it.pool, it.name)
        ), connection.trouble


class Admission(Struct, frozen=True):
    host: str | None
    """The scheduler's. None if it is that of the server."""
    port: int
    credentials: Credentials


class Join(Operation, frozen=True):
    """Where the scheduler is, and a worker's certificate for it."""

    route, role = "POST /api/workers", "worker"

    def serve(self, desk: "Desk", caller: Token) -> Admission:
        return desk.admission()


class WhoAmI(Operation, frozen=True):
    """The caller's token, and the server's version."""

    route, role = "GET /api/me", None

    def serve(self, desk: "Desk", caller: Token) -> tuple[Token, str]:
        return caller, VERSION


class ListTokens(Operation, frozen=True):
    """Every token, without its secret."""

    route, role = "GET /api/tokens", "administer"

    def serve(self, desk: "Desk", caller: Token) -> list[Token]:
        with desk.database.reading() as connection:
            return tokens.listing(connection)


class CreateToken(Operation, frozen=True):
    """Gives the secret, which is never shown again."""

    route, role = "POST /api/tokens", "administer"
    name: str
    grants: Role
    days: Annotated[float, Meta(gt=0, le=MAX_DAYS)] | None = None

    def serve(self, desk: "Desk", caller: Token) -> str:
        with desk.database.writing() as connection:
            return tokens.create(connection, self.name, self.grants, self.days)


class RevokeToken(Operation, frozen=True):
    """It stops working at once."""

    route, role = "POST /api/tokens/revoke", "administer"
    name: str

    def serve(self, desk: "Desk", caller: Token) -> str:
        with desk.database.writing() as connection:
            tokens.revoke(connection, self.name)
        return self.name


def result_type(kind: type[Operation]) -> Any:
    return vars(kind).get("perform", vars(kind).get("serve")).__annotations__["return"]
