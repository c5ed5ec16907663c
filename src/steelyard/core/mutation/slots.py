"""What seeds show of each place in its arguments, as JSON holds them."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

_LONGEST_RECORD = 12
_FEWEST_FOR_A_FIXED_LENGTH = 3


class Slot:
    """An argument, the items of a list in it, a field of those, and so on down."""

    def __init__(self, examples: Sequence[Any], named: Collection[type] | None) -> None:
        """`named` are the number types that the contract names. None means no contract."""
        self.examples, self._named = examples, named
        self.by_type: dict[type, list[Any]] = {}
        for example in examples:
            self.by_type.setdefault(type(example), []).append(example)
        self.types = list(self.by_type)
        if named and (int in self.types or float in self.types):
            self.types += [
                kind for kind in (int, float) if kind in named and kind not in self.types
            ]

    def of(self, kind: type) -> list[Any]:
        return self.by_type.get(kind, [])

    @cached_property
    def items(self) -> "Slot":
        return Slot([item for each in self.of(list) for item in each], self._named)

    @cached_property
    def keys(self) -> "Slot":
        return Slot([key for each in self.of(dict) for key in each], self._named)

    @cached_property
    def values(self) -> "Slot":
        return Slot([value for each in self.of(dict) for value in each.values()], self._named)

    @cached_property
    def columns(self) -> "list[Slot] | None":
        """If the lists here are records, such as pairs of a name and an age: each position."""
        lists = self.of(list)
        if len({len(each) for each in lists}) != 1 or not 0 < len(lists[0]) <= _LONGEST_RECORD:
            return None
        columns = [Slot(column, self._named) for column in zip(*lists, strict=True)]
        unchecked = self._named is None and len(lists) >= _FEWEST_FOR_A_FIXED_LENGTH
        return columns if unchecked or _differ(columns) else None

    @cached_property
    def fields(self) -> "dict[str, Slot] | None":
        """If the dicts here are records, with the same keys in each: each field."""
        dicts = self.of(dict)
        if len({frozenset(each) for each in dicts}) != 1 or not dicts[0]:
            return None
        fields = {key: Slot([each[key] for each in dicts], self._named) for key in dicts[0]}
        unchecked = self._named is None and len(dicts) > 1
        return fields if unchecked or _differ(list(fields.values())) else None

    @cached_property
    def alphabet(self) -> str:
        return "".join(sorted(set("".join(self.of(str)))))

    @cached_property
    def words(self) -> list[str]:
        return sorted({word for text in self.of(str) for word in text.split()})

    def admits(self, value: Any) -> bool:
        """Whether it has only the types that this place may hold, all the way down."""
        if type(value) not in self.types:
            return False
        if type(value) is list:
            if self.columns:
                return all_admit(self.columns, value)
            return all(map(self.items.admits, value))
        if type(value) is dict:
            if fields := self.fields:
                return value.keys() == fields.keys() and all(
                    fields[k].admits(value[k]) for k in value
                )
            return all(map(self.values.admits, value.values()))
        return True


def argument_slots(seeds: Sequence[list[Any]], named: Collection[type] | None) -> list[Slot]:
    return [
        Slot([seed[position] for seed in seeds if position < len(seed)], named)
        for position in range(max(map(len, seeds)))
    ]


def all_admit(slots: Sequence[Slot], values: Sequence[Any]) -> bool:
    return len(slots) == len(values) and all(map(Slot.admits, slots, values))


def _differ(slots: Sequence[Slot]) -> bool:
    return len({frozenset(slot.by_type) for slot in slots}) > 1
