"""What a run will take, and what it took."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import ceil, fsum
from typing import Any

from msgspec import Struct

from steelyard.core.jsonvalues import from_json, to_json
from steelyard.llm.asking import Asking, Order
from steelyard.llm.backends import entry_for, open_backend
from steelyard.llm.messages import Prompt, Request, Usage
from steelyard.llm.model import Abilities, Model
from steelyard.llm.prices import Price, likely_input_tokens, worst_usage
from steelyard.store.database import Database

LIKELY_OUTPUT_TOKENS = 300


class Estimate(Struct, frozen=True, kw_only=True):
    replies: int
    cached: int
    """Of those, how many need no request."""
    requests: int
    input_tokens: int
    output_tokens: int
    most_input_tokens: int
    most_output_tokens: int
    cost_usd: float | None
    most_cost_usd: float | None
    price: str | None


def estimate_for(
    database: Database, model: Model, prompts_for: Callable[[Abilities], list[Prompt]], order: Order
) -> Estimate:
    """Sends nothing. A local model is left alone, as its cache key would mean fetching it."""
    if entry_for(model.backend).price_list is None:
        prompts = prompts_for(Abilities(continues=True))
        return _estimate(prompts, [order.samples] * len(prompts), order, order.samples, order.price)
    backend = open_backend(model)
    asking = Asking(database, backend, prompts_for(abilities := backend.abilities()), order)
    asking.cache.look(order.reuse)
    missing = list(map(len, asking.cache.missing()))
    return _estimate(asking.prompts, missing, order, abilities.choices, asking.price)


def _estimate(
    prompts: Sequence[Prompt],
    missing: Sequence[int],
    order: Order,
    choices: int,
    price: Price | None,
) -> Estimate:
    """`missing` counts the replies that each prompt needs, which come `choices` to a request."""
    each = min(LIKELY_OUTPUT_TOKENS, order.sampling.max_tokens)
    sizes = [ceil(count / min(choices, order.traffic.choices)) for count in missing]
    likely, most, likely_usd, most_usd = [], [], [], []
    for prompt, count, requests in zip(prompts, missing, sizes, strict=True):
        tokens, worst = likely_input_tokens(prompt), worst_usage(Request(prompt, order.sampling))
        likely.append(requests * tokens)
        most.append(count * worst.input_tokens)
        if price and count:  # request by request, as a price may rise with a request's size
            likely_usd.append(requests * price.usd(Usage(tokens, count * each // requests)))
            most_usd.append(count * price.usd(worst))
    return Estimate(
        replies=len(prompts) * order.samples,
        cached=len(prompts) * order.samples - sum(missing),
        requests=sum(sizes),
        input_tokens=sum(likely),
        output_tokens=sum(missing) * each,
        most_input_tokens=sum(most),
        most_output_tokens=sum(missing) * order.sampling.max_tokens,
        cost_usd=fsum(likely_usd) if price else None,
        most_cost_usd=fsum(most_usd) if price else None,
        price=price.source if price else None,
    )


class Account(Struct, frozen=True, kw_only=True):
    """Tokens and cost are those of all the replies, whenever they were paid for."""

    replies: int
    asked: int
    """How many were fetched now."""
    resumed: int
    """How many came from an interrupted attempt at this run."""
    started: str
    cut_off: int
    refused: int
    empty: int
    all_alike: bool
    """Whether every prompt got the same reply each time that it was sampled."""
    input_tokens: int
    output_tokens: int
    tokens_estimated: bool
    cost_usd: float | None
    spent_usd: float | None
    price: str | None
    sent: list[dict[str, Any]]
    """Each set of sampling settings that was really sent."""
    served_by: list[str]


def account_of(asking: Asking) -> Account:
    totals: Counter[str] = Counter()
    costs: list[float | None] = []
    sent, served_by = set(), set()
    for position in range(len(asking.prompts)):
        replies = asking.cache.get(position).values()
        totals["varied"] += len({reply.text for reply in replies}) > 1
        for reply in replies:
            totals[reply.finish] += 1
            totals["empty"] += reply.finish == "stop" and not reply.text.strip()
            totals["input"] += reply.usage.input_tokens
            totals["output"] += reply.usage.output_tokens
            totals["estimated"] += reply.tokens_estimated
            costs.append(reply.cost_at(asking.price))
            sent.add(to_json(reply.sent))
            served_by.add(reply.served_by)
    return Account(
        replies=len(costs),
        asked=asking.asked,
        resumed=asking.resumed,
        started=asking.cache.run.started,
        cut_off=totals["length"],
        refused=totals["refused"],
        empty=totals["empty"],
        all_alike=asking.order.samples > 1 and not totals["varied"],
        input_tokens=totals["input"],
        output_tokens=totals["output"],
        tokens_estimated=totals["estimated"] > 0,
        cost_usd=None if None in costs else fsum(filter(None, costs)),
        spent_usd=asking.spent_usd,
        price=asking.price.source if asking.price else None,
        sent=list(map(from_json, sorted(sent))),
        served_by=sorted(filter(None, served_by)),
    )
