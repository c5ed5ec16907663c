"""What goes to a model, and what comes back."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from steelyard.core.errors import InputError

Finish = Literal["stop", "length", "refused"]


class Prompt(Struct, frozen=True, kw_only=True):
    text: str
    """The user's turn of a chat or, without `chat`, the text to continue."""
    chat: bool = True
    system: str = ""
    prefill: str = ""
    """The start of the model's turn. A reply does not repeat it."""
    stop: tuple[str, ...] = ()
    """A backend sends as many as its provider takes. The request layer cuts at all of them."""


class Sampling(Struct, frozen=True, kw_only=True):
    temperature: float = 0.0
    """0 is greedy, and then `top_p` is not sent."""
    top_p: float = 0.95
    max_tokens: int = 768
    """Of one reply, its hidden reasoning included."""

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"--temperature is {self.temperature}. Give 0 or more.")
        if not 0 < self.top_p <= 1:
            raise InputError(f"--top-p is {self.top_p}. Give a number above 0, up to 1.")
        if self.max_tokens < 1:
            raise InputError(f"--max-new-tokens is {self.max_tokens}. Give 1 or more.")


class Request(Struct, frozen=True):
    prompt: Prompt
    sampling: Sampling
    choices: int = 1


class Choice(Struct, frozen=True):
    """One reply that the model finished. Reasoning that came in a field of its own is left out."""

    text: str
    finish: Finish = "stop"


class Usage(Struct, frozen=True):
    input_tokens: int
    """Those read from the provider's own cache included."""
    output_tokens: int
    """Of all choices, reasoning included."""
    cached_input_tokens: int = 0


class Response(Struct, frozen=True, kw_only=True):
    choices: Sequence[Choice]
    """There may be fewer than were asked for, or none. The request layer asks for the rest."""
    usage: Usage | None
    """None if the provider did not say, or is known to say it wrongly."""
    sent: Mapping[str, Any]
    """The sampling settings that were really sent: `temperature`, `top_p` and `max_tokens`."""
    served_by: str = ""
    """The model's name, as the provider gave it back."""
