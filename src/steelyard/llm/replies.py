"""A reply as it is kept: one choice of a response, with its share of the tokens."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from steelyard.core.evaluation import Answer
from steelyard.core.jsonvalues import to_json
from steelyard.llm.messages import Choice, Finish, Request, Response, Usage
from steelyard.llm.prices import Price, likely_input_tokens, likely_tokens


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    finish: Finish
    usage: Usage
    tokens_estimated: bool
    wall_s: float
    sent: Mapping[str, Any]
    served_by: str

    def cost_at(self, price: Price | None) -> float | None:
        return price.usd(self.usage) if price else None

    def as_answer(self, value: Any, price: Price | None) -> Answer:
        return Answer(
            to_json(value),
            wall_s=self.wall_s,
            input_tokens=self.usage.input_tokens,
            output_tokens=self.usage.output_tokens,
            cost_usd=self.cost_at(price),
        )


def believable(response: Response) -> Response:
    """Some servers report zeros in place of usage, which would never reach a budget."""
    zeros = response.usage and not response.usage.output_tokens
    return replace(response, usage=None) if zeros and _has_text(response) else response


def replies_in(request: Request, response: Response, wall_s: float) -> list[Reply]:
    """There may be fewer than were asked for."""
    choices = [choice for choice in response.choices if _is_answer(choice, request, response)]
    if not (choices := choices[: request.choices]):
        return []
    lengths, equal = [likely_tokens(choice.text) + 1 for choice in choices], [1] * len(choices)
    usage = response.usage or Usage(likely_input_tokens(request.prompt), sum(lengths))
    shares = map(
        Usage,
        _shares(usage.input_tokens, equal),
        _shares(usage.output_tokens, lengths),
        _shares(usage.cached_input_tokens, equal),
    )
    return [
        Reply(
            text=choice.text,
            finish=choice.finish,
            usage=share,
            tokens_estimated=response.usage is None,
            wall_s=wall_s,
            sent=response.sent,
            served_by=response.served_by,
        )
        for choice, share in zip(
            (_cut(choice, request.prompt.stop) for choice in choices), shares, strict=True
        )
    ]


def _is_answer(choice: Choice, request: Request, response: Response) -> bool:
    """A blank reply is the server's failure, unless something shows that the model ran."""
    if choice.finish == "refused" or _has_text(response):
        return True
    if response.usage:
        return response.usage.output_tokens > 0
    return choice.finish == "length" or bool(request.prompt.stop)


def _has_text(response: Response) -> bool:
    return any(choice.text.strip() for choice in response.choices)


def _cut(choice: Choice, stops: Sequence[str]) -> Choice:
    ends = [end for stop in stops if (end := choice.text.find(stop)) >= 0]
    return Choice(choice.text[: min(ends)]) if ends and choice.finish != "refused" else choice


def _shares(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers that add up to the total."""
    edges = [total * so_far // sum(weights) for so_far in accumulate(weights, initial=0)]
    return [high - low for low, high in pairwise(edges)]
