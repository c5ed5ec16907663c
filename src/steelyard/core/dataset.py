"""Datasets: frozen lists of items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from steelyard.core.errors import InputError
from steelyard.core.versions import check_name
from steelyard.core.wording import listed


class Item(Struct, frozen=True):
    """The candidate gets `input`; only the evaluator gets `reference`."""

    id: str
    input: Any
    reference: Any = None
    tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) and isinstance(self.id, Integral):
            force_setattr(self, "id", str(self.id))
        if not isinstance(self.id, str) or not self.id or not self.id.isprintable():
            raise InputError(f"An item's id is {self.id!r}. Give a line of text or a whole number.")
        if self.tags != ():
            force_setattr(self, "tags", _tags(self.tags))


def _tags(tags: Any) -> tuple[str, ...]:
    if isinstance(tags, Mapping):
        return tuple(f"{name}={value}" for name, value in tags.items())
    return (tags,) if isinstance(tags, str) else tuple(dict.fromkeys(map(str, tags or ())))


class Dataset(Struct, frozen=True):
    name: str
    items: Sequence[Item]

    def __post_init__(self) -> None:
        check_name("dataset", self.name)
        force_setattr(self, "items", tuple(self.items))
        if not self.items:
            raise InputError(f"The dataset {self.name} is empty. Give it at least one item.")
        if not all(isinstance(item, Item) for item in self.items):
            raise InputError(f"The dataset {self.name} holds something that is not an Item.")
        counts = Counter(item.id for item in self.items)
        if len(counts) < len(self.items):
            repeated = listed([item_id for item_id, count in counts.items() if count > 1])
            raise InputError(
                f"The dataset {self.name} has duplicate ids: {repeated}. Give each item its own."
            )

    def __repr__(self) -> str:
        return f"Dataset(name={self.name!r}, items=<{len(self.items)}>)"
