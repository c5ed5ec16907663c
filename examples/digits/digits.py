"""The benchmark: read handwritten digits of 8 by 8 pixels.

The images are Alpaydin and Kaynak's, from the UCI repository (CC BY 4.0), as scikit-learn ships
them. The first 1,000 are for training, and the other 797 are the items.
"""

from collections import Counter

from images import held_out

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


def check_digit(request: EvaluationInput) -> ItemResult:
    read, written = request.candidate.value, request.item.reference
    return ItemResult(
        outcome="right" if read == written else "wrong",
        metrics={"correct": read == written},
        evidence=[read, written],
    )


def accuracy_and_f1(request: ReductionInput) -> Summary:
    pairs = Counter(tuple(item.result.evidence) for item in outcomes(request))
    mentions = Counter()
    for (read, written), count in pairs.items():
        mentions.update({read: count})
        mentions.update({written: count})
    digits = {written for _, written in pairs}
    f1 = [2 * pairs[digit, digit] / mentions[digit] for digit in digits]
    right = sum(pairs[digit, digit] for digit in digits)
    return Summary(metrics={"accuracy": right / pairs.total(), "macro_f1": sum(f1) / len(f1)})


benchmark = Benchmark(
    name="digits",
    dataset=Dataset(
        name="digits",
        items=[
            Item(id=f"image{number}", input=pixels, reference=digit, tags=[f"digit {digit}"])
            for number, pixels, digit in held_out()
        ],
    ),
    evaluator=check_digit,
    reducer=accuracy_and_f1,
    metrics=[
        Metric(name="accuracy", better="higher", item_metric="correct"),
        Metric(name="macro_f1", better="higher"),
    ],
)
