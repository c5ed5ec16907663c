"""Decides whether an answer is right: exactly for a short one, and by a heuristic for prose."""

import re
from collections import Counter
from collections.abc import Sequence

from steelyard.suites.pairs.corpus import Question
from steelyard.suites.pairs.questions.normal_form import (
    NUMBER_WORDS,
    is_collection,
    normal_form,
    undecorated,
    unquoted,
)

PROSE_WORDS = 4
LEAST_OVERLAP = 0.6

_FILLERS = "an the is are be it its that this of to by if must should will does do can"
_NEGATION = re.compile(r"n['\u2019]t\b|!==?|\u2260|\b(?:no|never|cannot)\b|\bnon(?=-|zero|null)")
_FIGURE = re.compile(r"-?[\d.]+|[<>]=?")
_WORD = re.compile(r"(?<!\w)-\d+(?:\.\d+)?|\d+\.\d+|\w+|[<>]=?")


def is_prose(question: Question) -> bool:
    """Whether it is graded by the heuristic."""
    truth = str(question.answer)
    is_value = is_collection(truth) or unquoted(truth) is not None
    return len(truth.split()) >= PROSE_WORDS and not is_value


def is_right(question: Question, answer: str) -> bool:
    truths = [str(question.answer), *question.accept]
    if any(_is_same(truth, answer) for truth in truths):
        return True
    return is_prose(question) and any(_says_the_same(truth, answer) for truth in truths)


def _is_same(truth: str, answer: str) -> bool:
    if (exact := unquoted(truth)) is None:
        return normal_form(truth) == normal_form(answer)
    given = undecorated(answer)
    inner = unquoted(given)
    return exact in (answer, given) if inner is None else exact == inner


def _says_the_same(truth: str, answer: str) -> bool:
    """ROUGE-L's F1. Every extra word lowers it, so a list of guesses fails."""
    ours, theirs = _content_words(truth), _content_words(answer)
    if not ours or ours.count("not") % 2 != theirs.count("not") % 2:
        return False
    due, given = (Counter(filter(_FIGURE.fullmatch, words)) for words in (ours, theirs))
    if due - given and given - due:  # one stands in the place of another
        return False
    return 2 * _shared_in_order(ours, theirs) / (len(ours) + len(theirs)) >= LEAST_OVERLAP


def _content_words(text: str) -> list[str]:
    words, fillers = _WORD.findall(_NEGATION.sub(" not ", text.casefold())), _FILLERS.split()
    return [NUMBER_WORDS.get(word, word) for word in words if word not in fillers]


def _shared_in_order(ours: Sequence[str], theirs: Sequence[str]) -> int:
    row = [0] * (len(theirs) + 1)
    for word in ours:
        above, row = row, [0]
        for position, other in enumerate(theirs):
            row.append(above[position] + 1 if word == other else max(row[-1], above[position + 1]))
    return row[-1]
