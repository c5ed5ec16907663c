"""The numbers and short texts that a program mentions, where its edge cases tend to lie."""

import re
from typing import NamedTuple

_NUMBER = re.compile(r"(?<![\w.])[0-9]{1,12}(?:\.[0-9]{1,12})?(?!\w)")
_QUOTED = re.compile(r"""(?<!\w)(["'])((?:(?!\1)[^\\\n]){1,30})\1(?!\w)""")


class Constants(NamedTuple):
    numbers: list[float]
    texts: list[str]


def constants_in(text: str, contract: str = "") -> Constants:
    """From text, not a syntax tree, so that prose and examples count. A contract gives numbers."""
    found = _NUMBER.findall(text + contract)
    numbers = {float(number) if "." in number else int(number) for number in found}
    texts = {quoted for _, quoted in _QUOTED.findall(text)}
    return Constants(sorted(numbers | {0, 1}), sorted(texts))
