"""How a suite's evaluations are shown. This one serves users' own benchmarks."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from steelyard.core.dataset import Item
from steelyard.engine.opened import Opened, Trial
from steelyard.report.blocks import Block, Code, Part


class Changes(Struct, frozen=True):
    """What a suite's own gate finds, beyond the benchmark's metrics."""

    blocks: Sequence[Block]
    regressions: Sequence[str] = ()
    improvements: Sequence[str] = ()
    unsettled: Sequence[str] = ()
    says_nothing: bool = False
    """Whether it found nothing that it could compare."""


class SuiteView:
    title = "Your own benchmark"
    figures_by_tag = True

    def figure_title(self, opened: Opened, name: str) -> str:
        return name

    def overview(self, opened: Opened) -> list[Part]:
        """For a complete evaluation with its trials. It is worked out once."""
        return []

    def changes(self, old: Opened | None, new: Opened) -> Changes | None:
        """Without `old`, those within one evaluation. They are worked out once."""
        return None

    def question(self, opened: Opened, item: Item) -> list[Code]:
        fields = {"Input": item.input, "Reference": item.reference}
        return [as_code(title, value) for title, value in fields.items() if value is not None]

    def answer(self, opened: Opened, trial: Trial) -> list[Code]:
        """For a trial whose candidate did not fail."""
        return [as_code("Output", trial["candidate"]["value"])]

    def reasons(self, opened: Opened, item: Item, trial: Trial) -> list[Block]:
        """Why a trial got its score."""
        return (
            [as_code("Evidence", trial["evidence"])] if trial["evidence"] not in ({}, None) else []
        )

    def among(
        self, opened: Opened, item: Item, trials: Mapping[int, Trial], shown: int
    ) -> list[Part]:
        """What only an item's trials together can show. They are given by repeat."""
        return []

    def remark(self, trial: Trial) -> str:
        """A trial in a few words, in place of the start of its output."""
        return ""


def as_code(title: str, value: Any) -> Code:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return Code(title, value)
    return Code(title, _laid_out(value, ""), "json")


def _laid_out(value: Any, indent: str) -> str:
    """What is short, or holds only numbers, stays on one line."""
    flat, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    if len(flat) <= 60 or len(indent) > 16 or len(flat) > 100_000:
        return flat
    if isinstance(value, dict):
        keys = (json.dumps(key, ensure_ascii=False) for key in value)
        rows = (f"{k}: {_laid_out(v, inner)}" for k, v in zip(keys, value.values(), strict=True))
        return "{\n" + ",\n".join(inner + row for row in rows) + f"\n{indent}}}"
    if isinstance(value, list) and not all(isinstance(each, int | float) for each in value):
        return "[\n" + ",\n".join(inner + _laid_out(v, inner) for v in value) + f"\n{indent}]"
    return flat
