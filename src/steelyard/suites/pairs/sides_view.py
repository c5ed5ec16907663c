"""What the views of paired programs share."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from steelyard.report.blocks import Code


def sides_as_code(sides: Sequence[Mapping[str, Any]]) -> list[Code]:
    return [
        Code(
            side["file"],
            side["text"] or side.get("problem") or "",
            PurePath(side["file"]).suffix[1:],
        )
        for side in sides
    ]
