"""The options that choose one or several models for a study of two languages."""

import inspect
import re
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from steelyard.cli.model_options import model_options, order_options
from steelyard.core.errors import InputError
from steelyard.core.wording import listed

if TYPE_CHECKING:
    from steelyard.llm.asking import Order
    from steelyard.llm.model import Model
    from steelyard.suites.pairs.asking import Panel

_OWN_SETTINGS = ("backend", "base-url", "revision", "price")
_BEFORE_A_SETTING = re.compile(r",\s*(?=[A-Za-z_-]+=)")


def _shared(group: Any, *left_out: str) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(group).parameters
    return {name: each for name, each in parameters.items() if name not in left_out}


_OF_MODEL = _shared(model_options, "model")
_OF_ORDER = _shared(order_options, "greedy", "n_samples", "max_new_tokens", "budget", "usual")


def panel_options(
    model: Annotated[
        list[str] | None,
        Option(
            help="A model's name, or a folder of weights. Repeat it for several. One may have "
            "settings of its own: NAME,backend=B,base-url=URL,revision=R,price=IN,OUT"
        ),
    ] = None,
    runs: Annotated[
        int, Option("--runs", "--repeats", min=1, max=1000, help="How often to ask each prompt.")
    ] = 1,
    max_new_tokens: Annotated[int, Option(help="The limit on a reply, in tokens.")] = 2048,
    budget: Annotated[
        str | None,
        Option(metavar="USD", help="For all models together. By default 5, if they have a price."),
    ] = None,
    **shared: Any,
) -> "Panel":
    from steelyard.suites.pairs.asking import Panel

    if not model:
        raise InputError("There is no model to ask. Give --model NAME.")
    limits = {"max_new_tokens": max_new_tokens, "budget": budget}
    members = [_member(each, runs, shared, limits) for each in model]
    return Panel(members, members[0][1].budget_usd)


panel_options.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
    [*_shared(panel_options, "shared").values(), *_OF_MODEL.values(), *_OF_ORDER.values()]
)


def _member(
    given: str, runs: int, shared: dict[str, Any], limits: dict[str, Any]
) -> "tuple[Model, Order]":
    from msgspec.structs import replace

    name, own = _name_and_settings(given)
    usual_backend = shared["backend"] or ("openai" if shared["base_url"] else None)
    if usual_backend and own.get("backend", usual_backend).lower() != usual_backend.lower():
        shared = shared | {"base_url": None, "revision": None}  # they are the other backend's
    settings: dict[str, Any] = {**shared, **own}
    model = model_options(name, **{key: settings[key] for key in _OF_MODEL})
    assert model
    order = order_options(**{key: settings[key] for key in _OF_ORDER}, **limits)
    # Greedy choices of one request are copies, or are refused, so each run is a request.
    traffic = order.traffic if order.sampling.temperature else replace(order.traffic, choices=1)
    return model, replace(order, samples=runs, traffic=traffic)


def _name_and_settings(given: str) -> tuple[str, dict[str, str]]:
    name, *settings = _BEFORE_A_SETTING.split(given)
    own = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        if key.lower().replace("_", "-") not in _OWN_SETTINGS:
            raise InputError(
                f"--model {name} has the setting {key!r}. Choose from {listed(_OWN_SETTINGS)}."
            )
        own[key.lower().replace("-", "_")] = value.strip()
    return name, own
