"""A reply as it is kept: one choice of a response, with its share of the tokens and the cost."""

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
    input_tokens: int
    output_tokens: int
    tokens_estimated: bool
    cost_usd: float | None
    wall_s: float
    sent: Mapping[str, Any]
    served_by: str

    def cost_at(self, price: Price | None) -> float | None:
        """What it cost when it came or, if that was not known, what it costs at this price."""
        if self.cost_usd is None and price:
            return price.usd(Usage(self.input_tokens, self.output_tokens))
        return self.cost_usd

    def as_answer(self, value: Any, price: Price | None) -> Answer:
        return Answer(
            to_json(value),
            wall_s=self.wall_s,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cost_usd=self.cost_at(price),
        )


def believable(response: Response) -> Response:
    """Some servers report zeros in place of usage, which would never reach a budget."""
    wrote = any(choice.text for choice in response.choices)
    zeros = response.usage and not response.usage.output_tokens
    return replace(response, usage=None) if wrote and zeros else response


def replies_in(
    request: Request, response: Response, price: Price | None, wall_s: float
) -> list[Reply]:
    """There may be fewer than were asked for."""
    choices = [choice for choice in response.choices if _is_answer(choice, request, response)]
    if not (choices := choices[: request.choices]):
        return []
    lengths = [likely_tokens(choice.text) + 1 for choice in choices]
    usage = response.usage or Usage(likely_input_tokens(request.prompt), sum(lengths))
    input_shares = _shares(usage.input_tokens, [1] * len(choices))
    output_shares = _shares(usage.output_tokens, lengths)
    input_usd = price.usd(Usage(usage.input_tokens, 0, usage.cached_input_tokens)) if price else 0
    output_usd = price.usd(usage) - input_usd if price else 0
    replies = []
    for choice, length, *tokens in zip(choices, lengths, input_shares, output_shares, strict=True):
        choice = _cut(choice, request.prompt.stop)
        cost_usd = input_usd / len(choices) + output_usd * length / sum(lengths)
        replies.append(
            Reply(
                text=choice.text,
                finish=choice.finish,
                input_tokens=tokens[0],
                output_tokens=tokens[1],
                tokens_estimated=response.usage is None,
                cost_usd=cost_usd if price else None,
                wall_s=wall_s,
                sent=response.sent,
                served_by=response.served_by,
            )
        )
    return replies


def _is_answer(choice: Choice, request: Request, response: Response) -> bool:
    """An empty turn of a chat is the server's failure, unless the model spent tokens on it."""
    if choice.text or choice.finish != "stop" or request.prompt.prefill or not request.prompt.chat:
        return True
    others = any(other.text for other in response.choices)
    return others or bool(response.usage and response.usage.output_tokens)


def _cut(choice: Choice, stops: Sequence[str]) -> Choice:
    ends = [end for stop in stops if (end := choice.text.find(stop)) >= 0]
    return Choice(choice.text[: min(ends)]) if ends and choice.finish != "refused" else choice


def _shares(total: int, weights: Sequence[int]) -> list[int]:
    """Whole numbers that add up to the total."""
    edges = [total * so_far // sum(weights) for so_far in accumulate(weights, initial=0)]
    return [high - low for low, high in pairwise(edges)]
