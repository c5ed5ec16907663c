"""The Differential Performance Score: a sample's place among a task's reference solutions."""

from collections.abc import Callable, Sequence

TIE = 0.01
NO_MATCH = -1


def ceiling_of(reference_count: int) -> int:
    """The most instructions that still match a reference."""
    return int(reference_count * (1 + TIE))


def matching_index(instructions: int, references: int, count_of: Callable[[int], int]) -> int:
    """Of the fastest reference that is no faster. They go from the slowest to the fastest."""
    fastest_first = reversed(range(references))
    return next((n for n in fastest_first if instructions <= ceiling_of(count_of(n))), NO_MATCH)


def scores_at(index: int, scores: Sequence[float]) -> dict[str, float]:
    if index == NO_MATCH:
        return {"dps": 0.0, "dps_norm": 0.0}
    return {"dps": scores[index], "dps_norm": 100 * (index + 1) / len(scores)}
