"""What tokens cost, and how many a request may take."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from steelyard.core.errors import InputError
from steelyard.llm.backends import entry_for
from steelyard.llm.messages import Prompt, Request, Usage
from steelyard.llm.model import Model

_BYTES_A_TOKEN = 3.3
_TEMPLATE_TOKENS = 10
_MOST_TEMPLATE_TOKENS = 128


class Price(NamedTuple):
    source: str
    usd: Callable[[Usage], float]


def given_price(input_usd: float, output_usd: float) -> Price:
    """From dollars for a million tokens."""
    if not (0 <= input_usd < math.inf and 0 <= output_usd < math.inf):
        raise InputError(f"--price is {input_usd:g},{output_usd:g}. Give two numbers, 0 or above.")
    return Price(
        f"${input_usd:g} and ${output_usd:g} for a million input and output tokens",
        lambda usage: (usage.input_tokens * input_usd + usage.output_tokens * output_usd) / 1e6,
    )


def listed_price(model: Model, endpoint: str) -> Price | None:
    """The price of whoever runs the endpoint. An unknown one is taken for a proxy of the maker."""
    maker = entry_for(model.backend).price_list
    if maker is None:
        return None
    import genai_prices
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    seller = prices.find_provider(None, maker, None)
    with suppress(LookupError):
        seller = prices.find_provider(None, None, endpoint)
    found = seller.find_model(model.name.removeprefix("models/"), all_providers=prices.providers)
    if found is None:
        return None

    @lru_cache(maxsize=1 << 16)  # the library is slow, and each reply is priced more than once
    def usd(usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=min(usage.cached_input_tokens, usage.input_tokens),
        )
        return float(found.calc_price(tokens, seller).total_price)

    # The list has entries with no price for tokens, which does not make them free.
    known = usd(Usage(1000, 1000)) > 0
    return Price(f"{seller.name}'s list price for {found.id}", usd) if known else None


def likely_tokens(text: str) -> int:
    return math.ceil(_size(text) / _BYTES_A_TOKEN)


def likely_input_tokens(prompt: Prompt) -> int:
    return likely_tokens(prompt.system + prompt.text + prompt.prefill) + _TEMPLATE_TOKENS


def worst_usage(request: Request) -> Usage:
    """No token is shorter than a byte, and some servers bill the prompt for every choice."""
    prompt = request.prompt
    most_input = _size(prompt.system + prompt.text + prompt.prefill) + _MOST_TEMPLATE_TOKENS
    return Usage(request.choices * most_input, request.choices * request.sampling.max_tokens)


def dollars(amount: float) -> str:
    """Cents, or three digits of a smaller sum."""
    decimals = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    whole, _, fraction = f"{amount:,.{decimals}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
