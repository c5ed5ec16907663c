"""The numbers and short texts that a task mentions, where its edge cases tend to lie."""

import re
from typing import NamedTuple

from steelyard.suites.code.tasks import Task

_NUMBER = re.compile(r"(?<![\w.])[0-9]{1,12}(?:\.[0-9]{1,12})?(?!\w)")
_QUOTED = re.compile(r"""(?<!\w)(["'])((?:(?!\1)[^\\\n]){1,30})\1(?!\w)""")


class Constants(NamedTuple):
    numbers: list[float]
    texts: list[str]


def constants_of(task: Task) -> Constants:
    """From its text, not its syntax tree, so that the prompt's prose and examples count."""
    text = task.prompt + task.canonical_solution
    found = _NUMBER.findall(text + task.contract)
    numbers = {float(number) if "." in number else int(number) for number in found}
    texts = {quoted for _, quoted in _QUOTED.findall(text)}
    return Constants(sorted(numbers | {0, 1}), sorted(texts))
