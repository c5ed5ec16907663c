"""Checks a table of a language's profile, with the regular expressions in it."""

import re
from typing import Any, TypeVar

import msgspec

from steelyard.core.errors import InputError
from steelyard.suites.pairs.language import Language

Shape = TypeVar("Shape")


class Pattern:
    def __init__(self, text: str) -> None:
        self.regex = re.compile(text)

    def is_in(self, text: str) -> bool:
        return self.regex.search(text) is not None

    def is_all_of(self, text: str) -> bool:
        return self.regex.fullmatch(text) is not None

    def captured(self, text: str) -> str | None:
        """Its first group, if it matches the whole text."""
        found = self.regex.fullmatch(text)
        return found[1] if found and self.regex.groups else None


NEVER = Pattern("(?!)")


def table_of(language: Language, name: str, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(getattr(language, name), shape, dec_hook=_pattern)
    except msgspec.ValidationError as error:
        raise InputError(
            f"The [{name}] table in the profile of {language.name} cannot be used: {error}. Fix it."
        ) from None


def _pattern(_: type, text: Any) -> Pattern:
    try:
        return Pattern(text)
    except re.error as error:
        raise ValueError(f"{text!r} is no regular expression ({error})") from None
