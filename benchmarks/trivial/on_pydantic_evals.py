"""The trivial benchmark for pydantic-evals, with its progress bar off and no table printed."""

import os

from pydantic import BaseModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


class Word(BaseModel):
    text: str


class Letter(BaseModel):
    label: str


async def first(word: Word) -> Letter:
    return Letter(label=word.text[:1].lower())


cases = [
    Case(name=str(n), inputs=Word(text=f"Word {n}"), expected_output=Letter(label="w"))
    for n in range(int(os.environ["ITEMS"]))
]
dataset = Dataset(name="words", cases=cases, evaluators=[EqualsExpected()])
assert dataset.evaluate_sync(first, progress=False).averages().assertions == 1
