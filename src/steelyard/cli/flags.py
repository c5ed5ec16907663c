"""Accepts flags as scripts written for EvalPlus spell them."""

import math
import re

from steelyard.core.errors import InputError

_SWITCHES = {
    *("--base-only", "--i-just-wanna-run", "--test-details", "--mini", "--noextreme", "--inplace"),
    *("--greedy", "--force-base-prompt", "--trust-remote-code", "--refresh-cache", "--estimate"),
    *("--verbose", "--reduce", "--mutate-plus"),
}
_WITH_OPPOSITES = {
    *("--resume", "--jsonl-fmt", "--verify-certificate", "--sanitize"),
    *("--enable-prefix-caching", "--enable-chunked-prefill", "--lazy-evaluation"),
}
_PAIRS = ("--id-range", "--price")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_NUMBER = re.compile(r"\$?[0-9.]+\]?")


def normalised(arguments: list[str]) -> list[str]:
    """`--base_only`, `--base-only=True` and `--base-only True` all become `--base-only`."""
    result: list[str] = []
    waiting = arguments[::-1]
    while waiting:
        argument = waiting.pop()
        if argument == "--":
            return [*result, argument, *reversed(waiting)]
        if not argument.startswith("--"):
            result.append(argument)
            continue
        flag, equals, value = argument.partition("=")
        flag = flag.replace("_", "-")
        if flag in _SWITCHES or flag in _WITH_OPPOSITES:
            if not equals:
                value = waiting.pop() if waiting and waiting[-1].lower() in _TRUTH else "true"
            truth = _TRUTH.get(value.lower())
            result += [f"{flag}={value}"] if truth is None else _switched(flag, truth)
        elif (negated := flag.replace("--no", "--", 1)) in _SWITCHES | _WITH_OPPOSITES:
            result += _switched(negated, False)
        elif flag in _PAIRS and not equals and len(waiting) > 1 and _NUMBER.fullmatch(waiting[-2]):
            result += [flag, f"{waiting.pop()},{waiting.pop()}"]
        else:
            result.append(flag + equals + value)
    return result


def _switched(flag: str, on: bool) -> list[str]:
    if on:
        return [flag]
    return [flag.replace("--", "--no-", 1)] if flag in _WITH_OPPOSITES else []


def words_in(text: str) -> list[str]:
    """The members of `1,10`, `1 10` or `[1, 10]`."""
    return [word for word in re.split(r"[,\s]+", text.strip("[]() ")) if word]


def numbers_in(flag: str, text: str, example: str) -> list[float]:
    """As many as the example has."""
    try:
        numbers = [float(word.removeprefix("$")) for word in words_in(text)]
    except ValueError:
        numbers = []
    if len(numbers) != len(words_in(example)) or not all(map(math.isfinite, numbers)):
        raise InputError(f"{flag} is {text!r}. Give it in the form {example}.")
    return numbers
