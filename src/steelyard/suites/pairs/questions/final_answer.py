"""Takes one answer from a reply, so that a model gains nothing by offering several."""

import re
from itertools import accumulate

from steelyard.llm.framing import spoken_part
from steelyard.suites.pairs.questions.normal_form import is_collection

MAX_CHARACTERS = 2000

_LABEL = re.compile(
    r"(?:^(?>(?:[^\w`*]|\* )*)|[.!?,] )(?P<opened>\*\*?|__|`|)(?:final )?answer"
    r"(?:(?P<closed>(?P=opened) ?:|:(?P=opened))|:)",
    re.I,
)
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[\w#+-]*\s*")


def final_answer(reply: str, *, cut_off: bool = False) -> str | None:
    """What follows the last `Answer:`, or else the whole of a reply that has one line."""
    lines = spoken_part(reply).split("\n")
    if cut_off:
        lines.pop()  # "Answer: 12" may have been on its way to 120
    lines = [line.strip() for line in lines if line.strip() and not _FENCE.fullmatch(line)]
    for number in reversed(range(len(lines))):
        if labels := list(_LABEL.finditer(lines[number])):
            following = list(filter(None, (_after(labels[-1]), *lines[number + 1 :])))
            return _if_short(_first_value(following)) if following else None
    return _if_short(lines[0]) if len(lines) == 1 and not cut_off else None


def has_label(reply: str) -> bool:
    return any(map(_LABEL.search, spoken_part(reply).split("\n")))


def _after(label: re.Match[str]) -> str:
    rest = label.string[label.end() :]
    if not label["closed"]:  # the emphasis is around the whole line
        rest = rest.removesuffix(".").removesuffix(label["opened"])
    return rest.strip()


def _first_value(lines: list[str]) -> str:
    """One line, or those of a list or a map that is laid out over several."""
    depths = accumulate(sum(map(e.count, "[{")) - sum(map(e.count, "]}")) for e in lines)
    end = next((number for number, depth in enumerate(depths, 1) if depth <= 0), 1)
    value = " ".join(lines[:end])
    return value if len(value) <= MAX_CHARACTERS and is_collection(value) else lines[0]


def _if_short(answer: str | None) -> str | None:
    return answer if answer and len(answer) <= MAX_CHARACTERS else None
