"""Makes new argument lists from old ones, by the type of each value."""

from collections.abc import Collection, Sequence
from random import Random
from typing import Any

from steelyard.core.mutation.constants import Constants
from steelyard.core.mutation.number_edits import mutated_float, mutated_int
from steelyard.core.mutation.sequence_edits import mutated_sequence
from steelyard.core.mutation.slots import Slot, all_admit, argument_slots
from steelyard.core.mutation.text_edits import mutated_text

_EDITS = (1, 1, 1, 1, 2, 2, 3, 4)
_EXACT_IN_A_FLOAT = 1 << 53


class ArgumentMutator:
    """Works on arguments as JSON holds them, so a mutant means the same once it is in a file.

    It keeps to the types that the seeds show in each place, but an int and a float may take each
    other's place where the contract names the type. No value is ever altered in place.
    """

    def __init__(
        self,
        seeds: Sequence[list[Any]],
        named: Collection[type] | None,
        constants: Constants,
        rng: Random,
    ) -> None:
        """`named` are the number types that a contract names. None means no contract."""
        self._slots = argument_slots(seeds, named)
        self._counts = {len(seed) for seed in seeds}
        self._constants, self._rng = constants, rng

    def admits(self, arguments: list[Any]) -> bool:
        count = len(arguments)
        return count in self._counts and all_admit(self._slots[:count], arguments)

    def mutant(self, arguments: list[Any]) -> list[Any]:
        for _ in range(self._rng.choice(_EDITS) if arguments else 0):
            arguments = self._record(arguments, self._slots)
        return arguments

    def _record(self, values: list[Any], slots: Sequence[Slot]) -> list[Any]:
        rng, result = self._rng, list(values)
        at = rng.randrange(len(values))
        if len(values) == 1 or rng.random() < 0.7:
            result[at] = self._mutated(values[at], slots[at])
        elif rng.random() < 0.35:
            # The same edit to each keeps what they have in common, such as their length.
            seed = rng.random()
            for position, value in enumerate(values):
                rng.seed(seed)
                result[position] = self._mutated(value, slots[position])
        else:
            related = self._related(rng.choice(values[:at] + values[at + 1 :]))
            usable = [value for value in related if slots[at].admits(value)]
            result[at] = rng.choice(usable or slots[at].examples)
        return result

    def _related(self, value: Any) -> list[Any]:
        """What another argument is apt to be compared with."""
        if type(value) in (list, str) and value:
            start = self._rng.randrange(len(value))
            part = value[start : self._rng.randint(start + 1, len(value))]
            return [value, part, value[start], len(value), len(value) - 1, start]
        if type(value) is dict and value:
            return [value, self._rng.choice(list(value)), len(value)]
        return [value, value, value + 1, value - 1] if type(value) is int else [value]

    def _fresh(self, slot: Slot) -> Any:
        example = self._rng.choice(slot.examples)
        return example if self._rng.random() < 0.5 else self._mutated(example, slot)

    def _mutated(self, value: Any, slot: Slot) -> Any:
        rng, numbers = self._rng, self._constants.numbers
        if len(slot.types) > 1 and rng.random() < 0.15:
            value = self._retyped(value, slot)
        match value:
            case bool():
                return not value
            case int():
                return mutated_int(rng, value, numbers)
            case float():
                return mutated_float(rng, value, numbers)
            case str():
                return mutated_text(rng, value, slot, self._constants)
            case list():
                return self._list(value, slot)
            case dict():
                return self._dict(value, slot)
            case _:
                return rng.choice(slot.examples)

    def _retyped(self, value: Any, slot: Slot) -> Any:
        kind = self._rng.choice(slot.types)
        if kind in (int, float) and type(value) in (int, float) and abs(value) < _EXACT_IN_A_FLOAT:
            return kind(value)
        return self._rng.choice(slot.of(kind) or [kind()])

    def _list(self, items: list[Any], slot: Slot) -> list[Any]:
        if slot.columns:
            return self._record(items, slot.columns)
        if not slot.items.examples:
            return items
        return mutated_sequence(
            self._rng,
            items,
            self._rng.choice(slot.of(list)),
            lambda: self._fresh(slot.items),
            lambda item: self._mutated(item, slot.items),
        )

    def _dict(self, mapping: dict[str, Any], slot: Slot) -> dict[str, Any]:
        if fields := slot.fields:
            values = self._record([mapping[key] for key in fields], list(fields.values()))
            return dict(zip(fields, values, strict=True))
        if not slot.keys.examples:
            return mapping

        def changed(entry: tuple[str, Any]) -> tuple[str, Any]:
            if self._rng.random() < 0.5:
                return self._mutated(entry[0], slot.keys), entry[1]
            return entry[0], self._mutated(entry[1], slot.values)

        return dict(
            mutated_sequence(
                self._rng,
                list(mapping.items()),
                list(self._rng.choice(slot.of(dict)).items()),
                lambda: (self._fresh(slot.keys), self._fresh(slot.values)),
                changed,
            )
        )
