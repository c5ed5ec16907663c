"""Programs: plain functions, with what they need in order to run."""

from collections.abc import Callable
from math import ceil
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from steelyard.core.dataset import Item
from steelyard.core.errors import InputError
from steelyard.core.stages import Context, ItemResult

Function = TypeVar("Function", bound=Callable[..., Any])

_MARK = "__steelyard_program__"


class Needs(Struct, frozen=True, kw_only=True):
    pool: str = "cpu"
    timeout_s: float | None = 600.0
    memory_mb: int | None = None
    together: bool = False
    """An evaluator takes a list with all of an item's trials, and returns a list of results."""
    exclusive: bool = False
    """No other trial runs while this program does, as timing needs."""

    def __post_init__(self) -> None:
        for name, value in ("timeout_s", self.timeout_s), ("memory_mb", self.memory_mb):
            if value is not None and not value > 0:
                raise InputError(f"A program's {name} is {value}. Give a number above 0, or None.")

    @property
    def too_slow(self) -> str:
        return f"took more than {self.timeout_s:g} s"

    @property
    def too_large(self) -> str:
        return f"held more than {self.memory_mb:,} MB of memory"


class Purity(Protocol):
    """How the results of a pure evaluator are reused."""

    scope: str
    """A digest of all that a result depends on, apart from the item and the answer."""

    def key(self, item: Item, answer: Any) -> str:
        """The same for two trials only if they must get the same result."""

    def adapt(self, result: ItemResult, answer: Any) -> ItemResult:
        """A result under the same key, as it reads for this answer."""


class Declaration(Struct, frozen=True, kw_only=True):
    needs: Needs = Needs()
    name: str | None = None
    setup: Callable[[], Any] | None = None
    purity: Callable[[Context], Purity] | None = None
    revision: int = 0
    """Stands for the source of a program that Steelyard ships. It rises when the rule changes."""

    def __call__(self, function: Function) -> Function:
        setattr(function, _MARK, self)
        return function


def program(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    pool: str = "cpu",
    timeout_s: float | None = 600.0,
    memory_mb: int | None = None,
    setup: Callable[[], Any] | None = None,
    together: bool = False,
    exclusive: bool = False,
) -> Any:
    """Say what a candidate, evaluator or reducer needs. The function stays a plain function."""
    needs = Needs(
        pool=pool,
        timeout_s=timeout_s,
        memory_mb=memory_mb and ceil(memory_mb),
        together=together,
        exclusive=exclusive,
    )
    declare = Declaration(needs=needs, name=name, setup=setup)
    return declare(function) if function else declare


def declaration_of(function: Callable[..., Any]) -> Declaration:
    declared: Declaration = getattr(function, _MARK, None) or Declaration()
    return declared
