"""Source text of a small benchmark: double a number."""

from steelyard import Benchmark, Dataset, Item, Metric

SCORING = """
from steelyard import *

def score(request):
    error = request.candidate.error
    right = request.candidate.value == request.item.reference
    return ItemResult(outcome=error.kind if error else "answered", metrics={"right": right})

def reduce(request):
    items = outcomes(request)
    rate = sum(item.result.metrics["right"] for item in items) / len(items)
    return Summary(metrics={"rate": rate}, evidence=[item.result.outcome for item in items])
"""
DOUBLE = "def double(x):\n    return 2 * x\n"


def doubling(jobs, size=4, **fields):
    items = [Item(id=f"i{n}", input=n, reference=2 * n) for n in range(size)]
    return Benchmark(
        **{
            "name": "doubling",
            "dataset": Dataset(name="numbers", items=items),
            "evaluator": jobs.score,
            "reducer": jobs.reduce,
            "metrics": [Metric(name="rate", better="higher", item_metric="right")],
            **fields,
        }
    )
