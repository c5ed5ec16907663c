"""Benchmarks: a dataset and a scoring rule."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct, field

from steelyard.core.dataset import Dataset
from steelyard.core.errors import InputError
from steelyard.core.stages import Context, ItemResult
from steelyard.core.versions import check_name

Figures = Callable[[Sequence[ItemResult], Context], Mapping[str, float]]


class Metric(Struct, frozen=True):
    """A figure of the summary that evaluations are compared on."""

    name: str
    better: Literal["higher", "lower"]
    item_metric: str | None = None
    """A per-item figure whose mean this rises with. Without one, the reducer is resampled."""
    margin: float | None = None
    """The largest difference that counts as none."""
    optional: bool = False
    """Whether a baseline may lack it, as one with few samples lacks pass@100."""
    partial: bool = False
    """Whether an item may lack the item metric. Evaluations then pair on the items both have."""

    def __post_init__(self) -> None:
        if self.partial and not self.item_metric:
            raise InputError(f"The metric {self.name} is partial. Give it an item_metric.")
        if self.better not in ("higher", "lower"):
            raise InputError(
                f"The metric {self.name} has better={self.better!r}. Give 'higher' or 'lower'."
            )
        if self.margin is not None and not self.margin >= 0:
            raise InputError(f"The metric {self.name} has margin={self.margin}. Give 0 or more.")

    def are_shares(self, values: set[float]) -> bool:
        """An error that happens to lie below 1 is no share, so only what should be high is one."""
        return values <= {0, 1} or (
            self.better == "higher" and 0 <= min(values) <= max(values) <= 1
        )


class Benchmark(Struct, frozen=True, kw_only=True):
    name: str
    dataset: Dataset
    evaluator: Callable[..., Any]
    reducer: Callable[..., Any]
    protocol: Mapping[str, Any] = field(default_factory=dict)
    metrics: Sequence[Metric] = ()
    figures: Figures | None = None
    """Reduces an item's trials to its figures. By default, to the mean of each metric."""

    def __post_init__(self) -> None:
        check_name("benchmark", self.name)
        if not isinstance(self.dataset, Dataset):
            raise InputError(f"The benchmark {self.name} needs a Dataset as its `dataset`.")
        for role, function in ("evaluator", self.evaluator), ("reducer", self.reducer):
            if not callable(function):
                raise InputError(f"The benchmark {self.name} needs a function as its `{role}`.")
        if not all(isinstance(metric, Metric) for metric in self.metrics):
            raise InputError(f"The benchmark {self.name} needs Metric objects as its `metrics`.")
        if len({metric.name for metric in self.metrics}) < len(self.metrics):
            raise InputError(f"The benchmark {self.name} declares a metric twice. Keep one.")
