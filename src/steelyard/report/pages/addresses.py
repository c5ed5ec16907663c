"""Where each page is. An address's fields are the parameters of its URL."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

from steelyard.core.errors import InputError

Text = Annotated[str, Meta(max_length=1000, pattern=r"\A[^\x00]*\Z")]
"""What goes to the database. The name of a tag, an outcome or a metric may be any text."""
Number = Annotated[int, Meta(ge=0, le=10**9)]
PageNumber = Annotated[int, Meta(ge=1, le=10**9)]


class Address(Struct, frozen=True, omit_defaults=True):
    path: ClassVar[str]

    def __str__(self) -> str:
        query = urlencode(msgspec.to_builtins(self), errors="replace")
        return f"{self.path}?{query}" if query else self.path


class BenchmarksAt(Address, frozen=True):
    path = "/"
    page: PageNumber = 1


class EvaluationsAt(Address, frozen=True):
    path = "/evaluations"
    page: PageNumber = 1


class LeaderboardAt(Address, frozen=True):
    path = "/leaderboard"
    benchmark: Text
    metric: str = ""
    page: PageNumber = 1


class HistoryAt(Address, frozen=True):
    path = "/history"
    benchmark: Text
    metric: str = ""
    candidate: Text = ""
    page: PageNumber = 1


class EvaluationAt(Address, frozen=True):
    path = "/evaluation"
    id: Text
    text: Text = ""
    outcome: str = ""
    failure: str = ""
    tag: str = ""
    sort: str = ""
    page: PageNumber = 1


class ItemAt(Address, frozen=True):
    path = "/item"
    id: Text
    position: Number
    repeat: Number | None = None
    """By default, the first trial that did worst."""


class ComparisonAt(Address, frozen=True):
    path = "/comparison"
    old: Text
    new: Text
    metric: str = ""
    show: Literal["", "broken", "fixed"] = ""
    tag: str = ""
    page: PageNumber = 1


class ItemPairAt(Address, frozen=True):
    path = "/item-pair"
    old: Text
    new: Text
    position: Number


class DownloadAt(Address, frozen=True):
    """A trial as JSON, or one of its artifacts."""

    path = "/download"
    id: Text
    trial: Number
    stage: Literal["", "candidate", "evaluator"] = ""
    name: str = ""


ADDRESSES = {kind.path: kind for kind in Address.__subclasses__()}


def address_from(path: str, parameters: Mapping[str, str]) -> Address:
    try:
        return msgspec.convert(parameters, ADDRESSES[path], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"This address is not one of a page: {error}.") from None
