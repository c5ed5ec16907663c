"""A benchmark in three functions: name the first letter of a word."""

from pydantic import BaseModel

from steelyard import (
    Benchmark,
    Dataset,
    EvaluationInput,
    Item,
    ItemResult,
    Metric,
    ReductionInput,
    Summary,
    outcomes,
)


class Word(BaseModel):
    text: str


class Letter(BaseModel):
    label: str


def first_character(word: Word) -> Letter:
    return Letter(label=word.text[0].lower())


def first_letter(word: Word) -> Letter:
    return Letter(label=next(filter(str.isalpha, word.text), "").lower())


def check_letter(request: EvaluationInput) -> ItemResult:
    if request.candidate.state == "failed":
        return ItemResult(outcome="candidate_failed", metrics={"correct": 0})
    right = request.candidate.value == request.item.reference
    return ItemResult(outcome="answered", metrics={"correct": int(right)})


def count_matches(request: ReductionInput) -> Summary:
    scores = [item.result.metrics["correct"] for item in outcomes(request)]
    return Summary(
        metrics={"match_rate": sum(scores) / len(scores), "mismatches": len(scores) - sum(scores)}
    )


WORDS = {"Apple": "a", "birch": "b", "Cedar": "c", " dahlia": "d", "'Elm'": "e", "": ""}

benchmark = Benchmark(
    name="initials",
    dataset=Dataset(
        name="words",
        items=[
            Item(id=f"w{number}", input={"text": text}, reference={"label": label})
            for number, (text, label) in enumerate(WORDS.items(), 1)
        ],
    ),
    evaluator=check_letter,
    reducer=count_matches,
    metrics=[Metric(name="match_rate", better="higher", item_metric="correct")],
)
