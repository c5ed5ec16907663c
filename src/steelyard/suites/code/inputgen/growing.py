"""Grows one task's tests: mutate, keep what is valid, and steer towards rare behaviour."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random
from statistics import median_low
from typing import Any

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.suites.code.contracts import has_contract
from steelyard.suites.code.inputgen.mutation import Mutator
from steelyard.suites.code.inputgen.observing import Observation, Observer, as_text
from steelyard.suites.code.tasks import Task

SET_ORDER = "output follows a set's order"

_ROUND = 250
_TRIES_FOR_A_TEST = 8
_STEPS_FOR_A_TEST = 2_000
_LEAST_STEP_LIMIT, _MOST_STEP_LIMIT = 10_000, 300_000
_LEAST_SIZE_LIMIT = 4_000
_SHARE_FOR_ONE_BEHAVIOUR = 0.25

_Behaviour = tuple[str, tuple[int, ...]]


class GrowthSettings(Struct, frozen=True, kw_only=True):
    mutants: int = 1000
    """The most to add to a task."""
    seed: int = 0
    mutate_plus: bool = False


class Growth(Struct, frozen=True, kw_only=True):
    added: int = 0
    from_model: int = 0
    has_contract: bool = True
    base_against_contract: int = 0
    """Base inputs that the task's own contract refuses."""
    rejected: dict[str, int] = {}


def grow(
    task: Task, observer: Observer, settings: GrowthSettings, suggested: Sequence[list[Any]]
) -> tuple[list[list[Any]], Growth]:
    """New inputs, which the task does not have yet. `suggested` are a model's, still unchecked."""
    search = _Search(task, observer, settings)
    from_model = search.take_suggestions(suggested)
    kept = search.in_any_set_order(search.repeatable([*from_model, *search.mutants()]))
    return list(map(json.loads, kept)), Growth(
        added=len(kept),
        from_model=len(set(kept) & set(from_model)),
        has_contract=has_contract(task),
        base_against_contract=search.base_against_contract,
        rejected=dict(search.rejected),
    )


class _Search:
    def __init__(self, task: Task, observer: Observer, settings: GrowthSettings) -> None:
        self.rejected: Counter[str] = Counter()
        self._observer, self._wanted = observer, settings.mutants
        self._rng = Random(f"{settings.seed} {task.task_id}")
        self._seen = set(map(as_text, task.base_input + task.plus_input))
        self._digests: dict[str, bytes] = {}
        self._by_behaviour: dict[_Behaviour, list[str]] = {}
        self._steps = 0

        base = list(map(as_text, task.base_input))
        observed = observer.reference(base, _MOST_STEP_LIMIT)
        _require_a_working_reference(task, observed)
        checked = observer.contract(base, _MOST_STEP_LIMIT)
        self.base_against_contract = sum(each.outcome == "failed" for each in checked)
        usual_steps = max(median_low(each.steps for each in run) for run in (observed, checked))
        self._most_steps = min(max(4 * usual_steps, _LEAST_STEP_LIMIT), _MOST_STEP_LIMIT)
        self._most_size = max(2 * median_low(map(len, base)), _LEAST_SIZE_LIMIT)

        plus = task.plus_input if settings.mutate_plus else []
        self._seeds = task.base_input + [e for e in plus if len(as_text(e)) <= self._most_size]
        self._mutator = Mutator(task, self._seeds, self._rng)

    def take_suggestions(self, suggested: Sequence[list[Any]]) -> list[str]:
        typed = list(filter(self._mutator.admits, suggested))
        self.rejected.update(["other types"] * (len(suggested) - len(typed)))
        valid = [text for text, _ in self._valid(typed)]
        self._seeds += map(json.loads, valid)
        return valid

    def mutants(self) -> list[str]:
        """No behaviour gets more than its share, unless the search ends with room to spare."""
        kept: list[str] = []
        spare: list[str] = []
        most_steps = max(self._wanted, _ROUND) * _STEPS_FOR_A_TEST * self._most_steps
        for _ in range(0, self._wanted * _TRIES_FOR_A_TEST, _ROUND):
            if len(kept) >= self._wanted or self._steps > most_steps // _LEAST_STEP_LIMIT:
                break
            groups = list(self._by_behaviour.values())
            batch = [self._mutator.mutant(self._parent(groups)) for _ in range(_ROUND)]
            for text, observation in self._valid(batch):
                alike = self._by_behaviour.setdefault(
                    (observation.detail, observation.branches), []
                )
                alike.append(text)
                common = len(alike) > max(self._wanted * _SHARE_FOR_ONE_BEHAVIOUR, 1)
                (spare if common else kept).append(text)
        return (kept + spare)[: self._wanted]

    def repeatable(self, inputs: list[str]) -> list[str]:
        """Those with the same output in another process, after other calls."""
        again = self._observer.reference(inputs[::-1], 0)[::-1]
        same = [t for t, seen in zip(inputs, again, strict=True) if seen.digest == self._digests[t]]
        self.rejected.update(["output varies"] * (len(inputs) - len(same)))
        return same

    def in_any_set_order(self, inputs: list[str]) -> list[str]:
        depend = self._observer.depend_on_set_order(inputs)
        self.rejected.update([SET_ORDER] * sum(depend))
        return [text for text, depends in zip(inputs, depend, strict=True) if not depends]

    def _parent(self, groups: list[list[str]]) -> list[Any]:
        """Every behaviour is as likely as any other, and short inputs are preferred."""
        if not groups or self._rng.random() < 0.3:
            return self._rng.choice(self._seeds)
        parent: list[Any] = json.loads(
            min(self._rng.choices(self._rng.choice(groups), k=2), key=len)
        )
        return parent

    def _valid(self, candidates: Iterable[list[Any]]) -> list[tuple[str, Observation]]:
        texts = dict.fromkeys(map(as_text, candidates))
        new = [text for text in texts if text not in self._seen and len(text) <= self._most_size]
        self._seen.update(new)
        checked = self._returned("contract", new, self._observer.contract(new, self._most_steps))
        allowed = [text for text, _ in checked]
        observed = self._observer.reference(allowed, self._most_steps)
        valid = self._returned("reference", allowed, observed)
        self._digests.update((text, observation.digest) for text, observation in valid)
        return valid

    def _returned(
        self, program: str, inputs: list[str], observed: list[Observation]
    ) -> list[tuple[str, Observation]]:
        self._steps += sum(each.steps for each in observed)
        self.rejected.update(f"{program} {each.outcome}" for each in observed if not each.returned)
        return [pair for pair in zip(inputs, observed, strict=True) if pair[1].returned]


def _require_a_working_reference(task: Task, observed: list[Observation]) -> None:
    for test, observation in enumerate(observed):
        if observation.outcome == "failed":
            raise InputError(
                f"The reference solution of {task.task_id} failed on base_input[{test}]: "
                f"{observation.detail}. Fix the task."
            )
