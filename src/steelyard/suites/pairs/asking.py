"""Asks several models the same prompts, under one budget. Each gets an evaluation of its own."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import accumulate
from math import fsum
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import IncompleteError, InputError
from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.release import VERSION
from steelyard.core.versions import name_from
from steelyard.engine.beginning import Recorded, RunOptions
from steelyard.engine.plan import StoredBenchmark
from steelyard.engine.venue import Venue
from steelyard.llm.accounts import Account, account_of, estimate_for
from steelyard.llm.asking import Asking, Order
from steelyard.llm.backends import entry_for, open_backend
from steelyard.llm.messages import Prompt
from steelyard.llm.model import Model
from steelyard.llm.prices import Price
from steelyard.llm.replies import Reply
from steelyard.report.generation import account_notes, account_warnings, estimates_report
from steelyard.report.model import Report, evaluation_document
from steelyard.store.database import Database
from steelyard.store.evaluations import Stored
from steelyard.store.home import Home

USUAL_BUDGET_USD = 5.0


class Panel(Struct, frozen=True):
    """The models of one command."""

    members: Sequence[tuple[Model, Order]]
    """An order's `samples` are the runs."""
    budget_usd: float | None = None
    """For all of them together. By default, the usual budget for those that have a price."""

    @property
    def runs(self) -> int:
        return self.members[0][1].samples

    @property
    def labels(self) -> list[str]:
        """Models of one name are numbered."""
        names = [model.name for model, _ in self.members]
        return [
            name if names.count(name) == 1 else f"{name} #{names[: position + 1].count(name)}"
            for position, name in enumerate(names)
        ]


class Survey(Struct, frozen=True):
    """A trial is one run of one item: a reply to each of that item's prompts."""

    prompts: Sequence[Sequence[Prompt]]
    """For each item of the benchmark, in its order."""
    answer: Callable[[int, Sequence[Reply]], Any]
    """Makes a trial's answer, as JSON data, from the item's position and those replies."""

    @property
    def all_prompts(self) -> list[Prompt]:
        return [prompt for prompts in self.prompts for prompt in prompts]


class Respondent(Struct, frozen=True, kw_only=True):
    """A model whose evaluation is complete."""

    label: str
    stored: Stored
    order: Order
    account: Account
    settings: dict[str, Any]
    pinned: bool

    def warnings(self) -> list[str]:
        found = account_warnings(self.account, self.order, self.pinned)
        return [f"{self.label}: {each}" for each in found]

    def notes(self) -> list[str]:
        return [f"{self.label}: {' '.join(account_notes(self.account))}"]

    def document(self) -> dict[str, Any]:
        return {
            "model": self.label,
            **evaluation_document(self.stored.evaluation),
            "generation": {"settings": self.settings, **to_builtins(self.account)},
        }


def estimate(panel: Panel, survey: Survey, home: Home) -> Report:
    """Sends nothing."""
    with Database(home) as database:
        estimates = [
            estimate_for(database, model, lambda _: survey.all_prompts, order)
            for model, order in panel.members
        ]
    return estimates_report(dict(zip(panel.labels, estimates, strict=True)))


@contextmanager
def evaluated(
    venue: Venue,
    benchmark: StoredBenchmark,
    panel: Panel,
    survey: Survey,
    options: RunOptions,
) -> Iterator[list[Respondent]]:
    """No model's run is finished until the block succeeds, so write every result within it."""
    askings = _askings(venue.database, panel, survey)
    respondents = []
    try:
        with ExitStack() as unfinished:
            # A missing key shows before anything is spent. Local weights are loaded one at a time.
            begun = [asking for asking in askings if asking.backend.endpoint]
            for asking in begun:
                unfinished.enter_context(asking.running())
            for label, asking in zip(panel.labels, askings, strict=True):
                if asking not in begun:
                    unfinished.enter_context(asking.running())
                    begun.append(asking)
                asking.budget.spent_elsewhere_usd = fsum(
                    other.budget.committed_usd for other in begun if other is not asking
                )
                respondents.append(_evaluate(venue, benchmark, label, asking, survey, options))
                asking.backend.release()
            yield respondents
    except IncompleteError as error:  # resuming it by its id would leave out the other models
        way_on = "The same command finishes the rest."
        raise IncompleteError(error.cause, error.evaluation_id, way_on) from None


def _askings(database: Database, panel: Panel, survey: Survey) -> list[Asking]:
    askings = []
    for model, order in panel.members:
        if not (backend := open_backend(model)).abilities().chats:
            raise InputError(f"{model.name} has no chat template. Give a model that chats.")
        askings.append(Asking(database, backend, survey.all_prompts, order))
    runs = Counter(asking.cache.run_key for asking in askings)
    any_price = any(asking.price for asking in askings)
    for asking in askings:
        model = asking.backend.model
        if runs[asking.cache.run_key] > 1:
            raise InputError(f"--model {model.name} is there twice. To repeat it, give --runs.")
        if asking.price:
            limit_usd = USUAL_BUDGET_USD if panel.budget_usd is None else panel.budget_usd
            asking.order = replace(asking.order, budget_usd=limit_usd)
        elif entry_for(model.backend).price_list or not any_price:
            asking.order = replace(asking.order, budget_usd=panel.budget_usd)  # which it refuses
    return askings


def _evaluate(
    venue: Venue,
    benchmark: StoredBenchmark,
    label: str,
    asking: Asking,
    survey: Survey,
    options: RunOptions,
) -> Respondent:
    order = asking.order
    settings = from_json(to_json({**asking.settings, "runs": order.samples}))
    candidate = Recorded(
        name_from(label),
        digest_json(asking.cache.digest(), VERSION, asking.price and asking.price.source),
        order.samples,
        tuple,
        arriving=lambda first: _answers(asking, survey, first),
    )
    options = replace(options, provenance={**options.provenance, "generation": settings})
    stored, _ = venue.evaluate(benchmark, candidate, options)
    account = account_of(asking)
    return Respondent(
        label=label,
        stored=stored,
        order=order,
        account=account if order.sampling.temperature else replace(account, all_alike=False),
        settings=settings,
        pinned=asking.pinned,
    )


def _answers(
    asking: Asking, survey: Survey, first: Sequence[int]
) -> Generator[list[tuple[int, Answer]], None, None]:
    starts = list(accumulate(map(len, survey.prompts), initial=0))
    item_of = [item for item, prompts in enumerate(survey.prompts) for _ in prompts]
    soonest = [position for item in first for position in range(starts[item], starts[item + 1])]
    waiting: defaultdict[tuple[int, int], dict[int, Reply]] = defaultdict(dict)
    with closing(asking.arrivals(0, soonest)) as batches:
        for batch in batches:
            ready = []
            for position, run, reply in batch:
                item = item_of[position]
                waiting[item, run][position] = reply
                if len(waiting[item, run]) == len(survey.prompts[item]):
                    replies = [each for _, each in sorted(waiting.pop((item, run)).items())]
                    answer = _answer(survey.answer(item, replies), replies, asking.price)
                    ready.append((item * asking.order.samples + run, answer))
            if ready or not batch:
                yield ready


def _answer(value: Any, replies: Sequence[Reply], price: Price | None) -> Answer:
    return Answer(
        to_json(value),
        wall_s=fsum(reply.wall_s for reply in replies),
        input_tokens=sum(reply.usage.input_tokens for reply in replies),
        output_tokens=sum(reply.usage.output_tokens for reply in replies),
        cost_usd=fsum(price.usd(reply.usage) for reply in replies) if price else None,
    )
