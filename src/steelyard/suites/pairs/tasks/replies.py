"""Finds the program in a model's reply, in any language, without running any of it."""

import re
from collections.abc import Iterator
from textwrap import dedent
from typing import NamedTuple

from steelyard.llm.framing import spoken_part
from steelyard.suites.pairs.language import Language
from steelyard.suites.pairs.parsing import Parsed, folded
from steelyard.suites.pairs.tasks.examples import without_examples

_MAX_CHARACTERS = 200_000
_MOST_BLOCKS = _MOST_CUTS = 40
# Types such as List<Answer>, and tags in documentation comments, look like a chat's markers.
_LOOKS_LIKE_MARKER = re.compile(r"(?:(?<=\w)|(?<=::))<(?=\w)|^[ \t]*+(?:///?|\*) .*", re.M)
_MASK = "\ue000"
_FENCE = re.compile(
    r"(?P<before>.*?)(?:```++|^[ \t]*+~~~++)[ \t]*+(?P<label>[\w#+.-]*+)(?P<rest>.*)"
)
_PROSE = re.compile(r"^(?:[A-Z][a-z'\u2019]*+\b(?![.(\[]\w)|\*\*|- |\d\. )[^={};\n]*+$", re.M)


class _Block(NamedTuple):
    label: str
    parsed: Parsed


def code_in(reply: str, language: Language, function: str) -> str:
    """The last definition of the function that parses, with what it needs. Empty for no code."""
    masked = _LOOKS_LIKE_MARKER.sub(lambda m: m[0].replace("<", _MASK), reply[-_MAX_CHARACTERS:])
    text = spoken_part(masked).replace(_MASK, "<")
    fenced, outside = _split(text)
    blocks = [_Block(label, Parsed(language, code)) for label, code in fenced[-_MOST_BLOCKS:]]
    if not any(block.parsed.defines(function) for block in blocks):
        bare = (_Block("", _without_prose(part, language)) for part in outside[-_MOST_BLOCKS:])
        blocks += [block for block in bare if block.parsed.defines(function) or not fenced]
    labels = {language.name, *language.aliases, *(each[1:] for each in language.extensions)}

    def merit(block: _Block) -> tuple[bool, ...]:
        parsed = block.parsed
        named = folded(function) in folded(parsed.text)
        ours = not block.label or block.label in labels
        return parsed.defines(function), ours, named, parsed.error is None

    if not (blocks := [block for block in blocks if block.parsed.text.strip()]):
        return ""
    answer = max(reversed(blocks), key=merit)
    position = blocks.index(answer)
    needed = [
        block.parsed.text
        for number, block in enumerate(blocks)
        if block.label in labels and block is not answer
        if _supports(block.parsed, answer.parsed, function, is_earlier=number < position)
    ]
    return "\n\n".join([*needed, without_examples(answer.parsed, function)]).strip("\n") + "\n"


def _split(text: str) -> tuple[list[tuple[str, str]], list[str]]:
    """The fenced blocks with their labels, and the text between them. A fence may be unclosed."""
    parts: list[tuple[str | None, list[str]]] = [(None, [])]
    for line in text.split("\n"):
        label, lines = parts[-1]
        fence = _FENCE.match(line)
        if not fence or _is_code(fence, in_block=label is not None):
            lines.append(line)
            continue
        lines.append(fence["before"])
        if label is not None and not fence["label"]:
            parts.append((None, []))
        else:
            code, closed, _ = fence["rest"].strip().partition("```")
            parts += [(fence["label"].lower(), [code]), *([(None, [])] if closed else [])]
    texts = [(label, dedent("\n".join(lines)).strip("\n")) for label, lines in parts]
    fenced = [(label, code) for label, code in texts if label is not None and code.strip()]
    return fenced, [code for label, code in texts if label is None]


def _is_code(fence: re.Match[str], *, in_block: bool) -> bool:
    """Code may hold a fence in a string or a documentation comment."""
    before = fence["before"].strip()
    if in_block and before:
        return bool(fence["label"] or fence["rest"].strip()) or before[0] in "/*#"
    return before.startswith("//")


def _without_prose(text: str, language: Language) -> Parsed:
    code = _PROSE.sub("", text).strip("\n")
    ends = [found.start() for found in re.finditer(r"\n\n(?=\S)", code)]

    def shorter() -> Iterator[Parsed]:
        for end in [len(code), *ends[: -_MOST_CUTS - 1 : -1]]:
            yield Parsed(language, code[:end])

    parsing = (each for each in shorter() if not each.error and each.structure.functions)
    return next(parsing, Parsed(language, code))


def _supports(other: Parsed, answer: Parsed, function: str, *, is_earlier: bool) -> bool:
    """Whether a block holds a helper that the answer lacks, or the imports before it."""
    if other.error or other.defines(function):
        return False
    if not (helpers := set(other.structure.functions)):
        repeated = other.text in answer.text
        return is_earlier and not repeated and folded(function) not in folded(other.text)
    lacking = helpers - set(answer.structure.functions)
    return lacking == helpers and not lacking.isdisjoint(re.findall(r"\w+", answer.text))
