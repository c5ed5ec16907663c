"""Mutates a task's arguments, guided by its text and its contract."""

import re
from collections.abc import Sequence
from random import Random
from typing import Any

from steelyard.core.mutation.arguments import ArgumentMutator
from steelyard.core.mutation.constants import constants_in
from steelyard.suites.code.contracts import has_contract
from steelyard.suites.code.tasks import Task


class Mutator(ArgumentMutator):
    def __init__(self, task: Task, seeds: Sequence[list[Any]], rng: Random) -> None:
        words = set(re.findall(r"\w+", task.contract))
        named = [kind for kind in (int, float) if kind.__name__ in words]
        constants = constants_in(task.prompt + task.canonical_solution, task.contract)
        super().__init__(seeds, named if has_contract(task) else None, constants, rng)
