"""Which measured tasks stay, and which of their solutions become references."""

from collections.abc import Sequence
from itertools import accumulate
from math import sqrt
from statistics import fmean, pstdev, quantiles

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import counted

_NOISE_INSTRUCTIONS = 10_000


class Criteria(Struct, frozen=True, kw_only=True):
    min_solutions: int = 10
    min_instructions: int = 10_000
    max_variation: float = 0.05
    min_clusters: int = 4
    base: float = 0.2

    def __post_init__(self) -> None:
        for name in "min_solutions", "min_instructions", "min_clusters":
            if (value := getattr(self, name)) < 1:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give 1 or more.")
        for flag, share in ("--max-variation", self.max_variation), ("--base", self.base):
            if not 0 <= share < 1:
                raise InputError(f"{flag} is {share}. Give a share from 0 to below 1, such as 0.2.")


class Measured(Struct, frozen=True):
    source: str
    copies: int
    counts: list[int]
    """Of instructions, one for each repeat."""

    @property
    def cost(self) -> float:
        return fmean(self.counts)


class Reference(Struct, frozen=True):
    source: str
    instructions: int
    solutions: int
    """In its cluster, copies included."""
    score: float


class Dropped(Struct, frozen=True):
    reason: str
    detail: str


def clusters_of(solutions: Sequence[Measured], base: float) -> list[list[Measured]]:
    """The slowest first, both among the clusters and within each."""
    clusters: list[list[Measured]] = []
    for each in sorted(solutions, key=lambda each: (-each.cost, each.source)):
        if not clusters or _is_gap(clusters[-1][-1].cost, each.cost, base):
            clusters.append([])
        clusters[-1].append(each)
    return clusters


def _is_gap(slower: float, faster: float, base: float) -> bool:
    return (slower - faster) / slower > base + sqrt(_NOISE_INSTRUCTIONS / slower)


def references_of(clusters: Sequence[Sequence[Measured]]) -> list[Reference]:
    sizes = [sum(each.copies for each in cluster) for cluster in clusters]
    return [
        Reference(cluster[0].source, round(cluster[0].cost), size, 100 * so_far / sum(sizes))
        for cluster, size, so_far in zip(clusters, sizes, accumulate(sizes), strict=True)
    ]


def variation_of(solutions: Sequence[Measured]) -> float:
    """The 99th percentile of the solutions' coefficients of variation."""
    shares = [pstdev(each.counts) / each.cost for each in solutions for _ in range(each.copies)]
    return quantiles(shares, n=100, method="inclusive")[-1] if len(shares) > 1 else shares[0]


def too_few(solutions: int, kind: str, criteria: Criteria) -> Dropped | None:
    if solutions >= criteria.min_solutions:
        return None
    found = counted(solutions, f"{kind} solution")
    return Dropped("too_few_solutions", f"{found}, under --min-solutions {criteria.min_solutions}")


def select(solutions: Sequence[Measured], criteria: Criteria) -> list[Reference] | Dropped:
    if dropped := too_few(sum(each.copies for each in solutions), "measured", criteria):
        return dropped
    if (least := min(each.cost for each in solutions)) < criteria.min_instructions:
        return Dropped(
            "too_light",
            f"a solution takes {least:,.0f} instructions, "
            f"under --min-instructions {criteria.min_instructions}",
        )
    if (variation := variation_of(solutions)) > criteria.max_variation:
        return Dropped(
            "too_variable",
            f"counts vary by {variation:.3g}, over --max-variation {criteria.max_variation:g}",
        )
    if len(clusters := clusters_of(solutions, criteria.base)) < criteria.min_clusters:
        return Dropped(
            "too_few_clusters",
            f"{counted(len(clusters), 'cluster')}, under --min-clusters {criteria.min_clusters}",
        )
    return references_of(clusters)
