"""Names and version numbers, which are bound to a digest for good."""

import re
from typing import Literal

from msgspec import Struct

from steelyard.core.errors import InputError

Kind = Literal["dataset", "benchmark", "candidate", "evaluator", "reducer"]

_MAX_NAME_CHARACTERS = 200


class Version(Struct, frozen=True):
    name: str
    number: int
    digest: str

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"


def parse_reference(text: str) -> tuple[str, int | None]:
    """The parts of `NAME@NUMBER`, or of `NAME`, which means its latest version."""
    name, at, number = text.partition("@")
    if at and not re.fullmatch("v?[0-9]{1,9}", number):
        raise InputError(f"{text!r} has no version number after its '@'. Write it as {name}@1.")
    return name, int(number.removeprefix("v")) if at else None


def check_name(kind: str, name: str) -> None:
    usable = isinstance(name, str) and name.isprintable() and "@" not in name
    if not usable or not name.strip() or len(name) > _MAX_NAME_CHARACTERS:
        raise InputError(
            f"A {kind} is named {name!r}. Give a line of text without '@', "
            f"of at most {_MAX_NAME_CHARACTERS} characters."
        )


def name_from(text: str) -> str:
    """The nearest usable name to a file's."""
    usable = "".join(c if c.isprintable() and c != "@" else "-" for c in text)
    return usable.strip()[: _MAX_NAME_CHARACTERS - 40] or "unnamed"
