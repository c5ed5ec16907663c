"""What a check finds of a pair."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, to_builtins

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.suites.pairs.language import Language

Verdict = Literal["equivalent", "different", "unverified"]

VERDICTS: tuple[Verdict, ...] = ("equivalent", "different", "unverified")
REVISION = 5
"""It rises when the rule changes, so that earlier verdicts no longer count."""


class Rule(Struct, frozen=True, kw_only=True):
    inputs: int = 200
    """How many to generate for each function."""
    seed: int = 0
    limit_s: float = 2.0
    """For one call."""

    def __post_init__(self) -> None:
        if not 0 <= self.inputs <= 100_000:
            raise InputError(f"--inputs is {self.inputs}. Give 0 to 100,000.")
        if not 0 < self.limit_s <= 3600:
            raise InputError(f"--timeout is {self.limit_s}. Give seconds, above 0 and up to 3,600.")


class Difference(Struct, frozen=True, kw_only=True):
    function: str | None
    """None for the whole program, whose one argument is its standard input."""
    input: list[Any]
    results: dict[str, dict[str, Any]]
    """By language: the `value`, `raised`, `stopped`, `printed` and `changed`."""
    generated: bool
    after_calls: int = 0
    """If it shows only after other calls in the same process: how many came before."""


class Finding(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    inputs: int = 0
    """On which both sides agreed."""
    set_aside: int = 0
    """Inputs that decide nothing, such as those on which a side ran out of time."""
    compared: list[str] = []
    difference: Difference | None = None
    reason: str | None = None
    """Why it is unverified."""
    unread: bool = False
    """Whether that is for a file that cannot be read, or is over a limit."""
    flags: list[str] = []
    """How the sides differ in structure."""
    lacks: dict[str, list[str]] = {}
    """By language: the other side's entry points that it does not have."""


def content_key(given: Any, sides: Sequence[tuple[str, str | None]]) -> str:
    """Of a pair's given inputs, and each side's language and text, in either order."""
    return digest_json(REVISION, given, sorted(map(digest_json, sides)))


def tools_key(languages: Sequence[Language], versions: Sequence[Any]) -> str:
    """Of all else that a verdict depends on: how each side is read, built and run."""
    sides = (
        digest_json(each.name, to_builtins(each.syntax), each.interface, found)
        for each, found in zip(languages, versions, strict=True)
    )
    return digest_json(sorted(sides))[:16]
