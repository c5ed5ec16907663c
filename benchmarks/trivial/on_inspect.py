"""The trivial benchmark for Inspect, with no display and no model call."""

import os

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver


@solver
def first():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("none", state.input_text[:1].lower())
        return state

    return solve


samples = [Sample(input=f"Word {n}", target="w") for n in range(int(os.environ["ITEMS"]))]
task = Task(dataset=samples, solver=first(), scorer=match())
(log,) = eval(task, model="mockllm/model", display="none", log_dir=os.environ["LOGS"])
assert log.results.scores[0].metrics["accuracy"].value == 1
