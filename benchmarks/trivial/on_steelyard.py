"""The trivial benchmark for Steelyard: name the first letter of ITEMS words."""

import os

from pydantic import BaseModel

from steelyard import Benchmark, Dataset, Item, ItemResult, Metric, Summary, outcomes


class Word(BaseModel):
    text: str


class Letter(BaseModel):
    label: str


def first(word: Word) -> Letter:
    return Letter(label=word.text[:1].lower())


def worse(word: Word) -> Letter:
    return Letter(label="" if word.text.endswith("77") else word.text[:1].lower())


def score(request):
    right = request.candidate.value["label"] == request.item.reference["label"]
    return ItemResult(metrics={"correct": int(right)})


def reduce(request):
    items = outcomes(request)
    return Summary(metrics={"rate": sum(i.result.metrics["correct"] for i in items) / len(items)})


items = [
    Item(id=str(n), input={"text": f"Word {n}"}, reference={"label": "w"})
    for n in range(int(os.environ["ITEMS"]))
]
benchmark = Benchmark(
    name="trivial",
    dataset=Dataset(name="words", items=items),
    evaluator=score,
    reducer=reduce,
    metrics=[Metric(name="rate", better="higher", item_metric="correct")],
)
