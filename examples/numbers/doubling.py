"""A benchmark that scores failures: a crash costs a fixed penalty, and is counted."""

import json
from math import sqrt
from pathlib import Path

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


class Quantity(BaseModel):
    value: float


class Estimate(BaseModel):
    prediction: float


def by_ratio(quantity: Quantity) -> Estimate:
    """Fails on zero."""
    return Estimate(prediction=2 * quantity.value**2 / quantity.value)


def by_sum(quantity: Quantity) -> Estimate:
    return Estimate(prediction=quantity.value + quantity.value)


def squared_error(request: EvaluationInput) -> ItemResult:
    if request.candidate.state == "failed":
        outcome, error = "candidate_failed", request.context.protocol["failure_penalty"]
    else:
        miss = request.candidate.value["prediction"] - request.item.reference["target"]
        outcome, error = "answered", miss**2
    Path("results/error.json").write_text(json.dumps(error))
    return ItemResult(outcome=outcome, metrics={"squared_error": error})


def root_mean_square(request: ReductionInput) -> Summary:
    items = outcomes(request)
    errors = [json.loads(item.artifacts["results/error.json"].read_text()) for item in items]
    failed = [item.id for item in items if item.result.outcome == "candidate_failed"]
    return Summary(
        metrics={"rmse": sqrt(sum(errors) / len(errors)), "failed_items": len(failed)},
        evidence={"failed": failed},
    )


benchmark = Benchmark(
    name="doubling",
    dataset=Dataset(
        name="quantities",
        items=[
            Item(id=f"q{number}", input={"value": value}, reference={"target": 2 * value})
            for number, value in enumerate([1.5, 0, -4, 10], 1)
        ],
    ),
    evaluator=squared_error,
    reducer=root_mean_square,
    protocol={"failure_penalty": 100},
    metrics=[
        Metric(name="rmse", better="lower", item_metric="squared_error"),
        Metric(name="failed_items", better="lower"),
    ],
)
