"""Mutates text, by its characters, its words and the numbers in it."""

import re
import string
from random import Random

from steelyard.core.mutation.constants import Constants
from steelyard.core.mutation.number_edits import mutated_int
from steelyard.core.mutation.sequence_edits import mutated_sequence
from steelyard.core.mutation.slots import Slot

_CLASSES = (
    string.ascii_lowercase,
    string.ascii_uppercase,
    string.digits,
    string.punctuation,
    "   \n\t",
)
_TOKEN = re.compile(r"\w+|\W")
_DIGITS = re.compile("[0-9]{1,15}")


def mutated_text(rng: Random, text: str, slot: Slot, constants: Constants) -> str:
    def character() -> str:
        if slot.alphabet and rng.random() < 0.75:
            return rng.choice(slot.alphabet)
        return rng.choice(rng.choice((*_CLASSES, rng.choice(constants.texts or _CLASSES))))

    def word() -> str:
        return rng.choice(rng.choice((slot.words, slot.words, constants.texts)) or [character()])

    def changed_character(old: str) -> str:
        return old.swapcase() if old.isalpha() and rng.random() < 0.3 else character()

    def changed_word(old: str) -> str:
        if rng.random() < 0.3:
            return word()
        return "".join(mutated_sequence(rng, list(old), list(word()), character, changed_character))

    other: str = rng.choice(slot.of(str))
    match rng.randrange(12):
        case 0 | 1 if " " in slot.alphabet:
            words = mutated_sequence(rng, text.split(" "), other.split(" "), word, changed_word)
            return " ".join(words)
        case 2 | 3:
            tokens = _TOKEN.findall(text), _TOKEN.findall(other)
            return "".join(mutated_sequence(rng, *tokens, word, changed_word))
        case 4 | 5 if numbers := list(_DIGITS.finditer(text)):
            found = rng.choice(numbers)
            number = mutated_int(rng, int(found[0]), constants.numbers)
            return f"{text[: found.start()]}{number}{text[found.end() :]}"
        case 6:
            cases = text.upper(), text.lower(), text.swapcase(), text.title()
            return rng.choice((*cases, "", word(), character(), f" {text}", f"{text} "))
        case _:
            return "".join(
                mutated_sequence(rng, list(text), list(other), character, changed_character)
            )
