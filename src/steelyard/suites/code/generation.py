"""A model's samples for some tasks: asks for them, and takes the code from each reply."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins

from steelyard.core.digests import digest_json
from steelyard.core.errors import IncompleteError, InputError, PlatformError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.release import VERSION
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded
from steelyard.llm.accounts import Account, Estimate, account_of, estimate_for
from steelyard.llm.asking import Asking, Order
from steelyard.llm.backends import open_backend
from steelyard.llm.messages import Prompt
from steelyard.llm.model import Abilities, Model
from steelyard.llm.replies import Reply
from steelyard.store.database import Database
from steelyard.store.home import Home
from steelyard.suites.code.extraction import extract
from steelyard.suites.code.generated_files import GeneratedFiles, Saved, TaskSamples
from steelyard.suites.code.prompts import Wording, prompt_for
from steelyard.suites.code.settings import MAX_SAMPLE_CHARACTERS
from steelyard.suites.code.tasks import DatasetChoice, TaskHead, TaskSet, open_tasks, spelling

_WAIT_S = 0.2


class GenerationRequest(Struct, frozen=True, kw_only=True):
    model: Model
    order: Order
    wording: Wording
    evalperf_type: str | None = None
    id_range: tuple[int, int] | None = None
    root: Path = Path("evalplus_results")
    as_jsonl: bool = True

    def tasks_of(self, tasks: Sequence[TaskHead]) -> list[TaskHead]:
        if self.id_range is None:
            return list(tasks)
        numbers = range(*self.id_range)
        if not (chosen := [task for task in tasks if spelling(task.id)[1] in numbers]):
            raise InputError(
                f"No task has a number from {numbers.start} up to {numbers.stop} (--id-range). "
                f"They run from {tasks[0].id} to {tasks[-1].id}."
            )
        return chosen

    def prompts(self, tasks: Sequence[TaskHead], abilities: Abilities) -> list[Prompt]:
        return [prompt_for(task, self.wording, abilities) for task in tasks]

    @property
    def label(self) -> str:
        """EvalPlus's name for the files."""
        model, temperature = self.model, float(self.order.sampling.temperature)
        name = f"{model.name.strip('./').replace('/', '--')}_{model.backend}_temp_{temperature}"
        return f"{name}-{self.evalperf_type}" if self.evalperf_type else name


class Generated(Struct, frozen=True, kw_only=True):
    request: GenerationRequest
    settings: dict[str, Any]
    pinned: bool
    tasks: int
    account: Account
    saved: Saved

    def document(self) -> dict[str, Any]:
        files = {"samples_file": str(self.saved.samples), "raw_file": str(self.saved.raw)}
        return {"settings": self.settings, **to_builtins(self.account), **files}


class Generation:
    """Use it within `running`, and call `save` once every reply has arrived."""

    def __init__(
        self, request: GenerationRequest, task_set: TaskSet, database: Database, sanitize: bool
    ) -> None:
        self._request, self._sanitize = request, sanitize
        self._programs: dict[tuple[int, int], str] = {}
        self.tasks = request.tasks_of(task_set.tasks)
        self.counts = [request.order.samples] * len(self.tasks)
        folder = request.root / name_from(task_set.name)
        self.files = GeneratedFiles(folder, request.label, request.as_jsonl, task_set)
        backend = open_backend(request.model)
        prompts = request.prompts(self.tasks, backend.abilities())
        self._asking = Asking(database, backend, prompts, request.order)
        self.settings: dict[str, Any] = from_json(
            to_json(
                {
                    **self._asking.settings,
                    "n_samples": request.order.samples,
                    "wording": request.wording,
                    "chat": prompts[0].chat,
                    "prefilled": bool(prompts[0].prefill),
                    "dataset": task_set.md5,
                    "extractor": VERSION if sanitize else None,
                }
            )
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._asking.running():
            try:
                yield
            except (PlatformError, IncompleteError):
                with suppress(OSError, PlatformError):  # the first fault is the one to report
                    self.files.save_unfinished(self._samples())
                raise

    def recorded(self) -> Recorded:
        name = name_from(self._request.label)
        price = self._asking.price and self._asking.price.source
        digest = digest_json(self._asking.cache.digest(), self.settings["extractor"], price)
        return Recorded(name, digest, self.counts, tuple, arriving=self._answers)

    def fetch(self, show_progress: Callable[[int, int], None]) -> None:
        """For a caller that judges nothing."""
        arrived, total = 0, sum(self.counts)
        try:
            with closing(self._asking.arrivals(_WAIT_S)) as batches:
                for batch in batches:
                    for arrival in batch:  # while the others are on their way
                        self._program(*arrival)
                    show_progress(arrived := arrived + len(batch), total)
        except PlatformError as error:
            raise PlatformError(
                f"{error}\n{arrived:,} of {total:,} replies have arrived, and are kept. "
                "The same command asks for the rest."
            ) from None

    def save(self) -> Generated:
        account = account_of(self._asking)
        record = {"sent": account.sent, "served_by": account.served_by}
        return Generated(
            request=self._request,
            settings=self.settings,
            pinned=self._asking.pinned,
            tasks=len(self.tasks),
            account=account,
            saved=self.files.save(self._samples(), self.settings, record),
        )

    def _answers(self, first: Sequence[int]) -> Generator[list[tuple[int, Answer]], None, None]:
        samples, price = self._request.order.samples, self._asking.price
        with closing(self._asking.arrivals(0, first)) as batches:
            for batch in batches:
                yield [
                    (p * samples + n, reply.as_answer(self._program(p, n, reply), price))
                    for p, n, reply in batch
                ]

    def _samples(self) -> Iterator[TaskSamples]:
        for position, task in enumerate(self.tasks):
            replies = self._asking.cache.get(position)
            yield TaskSamples(
                task.id,
                [self._program(position, n, reply) for n, reply in replies.items()],
                [self._whole(position, reply.text) for reply in replies.values()],
            )

    def _whole(self, position: int, text: str) -> str:
        prompt = self._asking.prompts[position]
        return text if prompt.chat else prompt.text + text

    def _program(self, position: int, sample: int, reply: Reply) -> str:
        """It is wanted to judge it, and again for the files."""
        if (position, sample) not in self._programs:
            self._programs[position, sample] = self._extracted(position, reply.text)
        return self._programs[position, sample]

    def _extracted(self, position: int, text: str) -> str:
        task, prompt = self.tasks[position], self._asking.prompts[position]
        text = text[-MAX_SAMPLE_CHARACTERS:]  # the answer comes last
        if not self._sanitize:
            return self._whole(position, text)
        problem = task.prompt if prompt.chat else prompt.text
        return extract(text, task.entry_point, problem, continues_prompt=not prompt.chat)


def generate(
    dataset: DatasetChoice,
    request: GenerationRequest,
    sanitize: bool,
    home: Home,
    show_progress: Callable[[int, int], None],
) -> Generated:
    with Database(home) as database:
        generation = Generation(request, open_tasks(dataset, home), database, sanitize)
        with generation.running():
            generation.fetch(show_progress)
            return generation.save()


def estimate(tasks: Sequence[TaskHead], request: GenerationRequest, home: Home) -> Estimate:
    chosen = request.tasks_of(tasks)
    with Database(home) as database:
        return estimate_for(
            database, request.model, lambda able: request.prompts(chosen, able), request.order
        )
