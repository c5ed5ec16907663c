"""Scores of a pure evaluator: each is computed once, and kept for later evaluations."""

from collections.abc import Callable
from importlib import import_module

from msgspec.structs import replace
from sqlalchemy import Connection

from steelyard.core.dataset import Item
from steelyard.core.digests import digest_json
from steelyard.core.evaluation import Answer, Score
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.program import Purity, declaration_of
from steelyard.core.stages import Context
from steelyard.engine.plan import Plan
from steelyard.engine.scoring import result_from
from steelyard.store import trials


def is_pure(plan: Plan) -> bool:
    return _declared_purity(plan) is not None


def purity_of(plan: Plan) -> Purity | None:
    """It looks over the installed packages, so a run asks once."""
    declared = _declared_purity(plan)
    return declared(plan.context) if declared else None


def _declared_purity(plan: Plan) -> Callable[[Context], Purity] | None:
    """Scores are reused only for recorded answers, by a built-in evaluator that says how."""
    evaluator = plan.benchmark.evaluator
    if plan.candidate or not evaluator.is_built_in or not evaluator.module.endswith(".benchmark"):
        return None
    return declaration_of(getattr(import_module(evaluator.module), evaluator.attribute)).purity


class Reuse:
    """Of the trials that share a key, the first leads and the others take its score."""

    def __init__(
        self, purity: Purity, scope: str, refresh: bool, deliver: Callable[[int, Score], None]
    ) -> None:
        self.scope = scope
        self._purity, self._refresh, self._deliver = purity, refresh, deliver
        self._followers: dict[str, list[tuple[int, Answer]]] = {}
        self._key_of_leader: dict[int, str] = {}
        self._unsaved: dict[str, Score] = {}
        self._scored_here: set[str] = set()

    def leaders(self, connection: Connection, pending: list[tuple[int, Item, Answer]]) -> list[int]:
        """The trials that must be scored. The others are delivered, now or with their leader."""
        keys = [self._key(item, answer) for _, item, answer in pending]
        wanted = self._scored_here.intersection(keys) if self._refresh else set(keys)
        known = trials.reusable(connection, wanted) | self._unsaved
        leaders = []
        for (trial, _, answer), key in zip(pending, keys, strict=True):
            if key in known:
                self._follow(trial, answer, known[key])
            elif key in self._followers:
                self._followers[key].append((trial, answer))
            else:
                self._followers[key] = []
                self._key_of_leader[trial] = key
                leaders.append(trial)
        return leaders

    def scored(self, leader: int, score: Score) -> None:
        key = self._key_of_leader.pop(leader)
        self._unsaved[key] = score
        if self._refresh:
            self._scored_here.add(key)
        for trial, answer in self._followers.pop(key):
            self._follow(trial, answer, score)

    def save(self, connection: Connection) -> None:
        trials.keep_for_reuse(connection, self._unsaved)
        self._unsaved = {}

    def _key(self, item: Item, answer: Answer) -> str:
        own = answer.error or self._purity.key(item, from_json(answer.value or ""))
        return digest_json(self.scope, own)

    def _follow(self, trial: int, answer: Answer, score: Score) -> None:
        result = result_from(score)
        adapted = self._purity.adapt(result, from_json(answer.value)) if answer.value else result
        evidence = score.evidence if adapted is result else to_json(adapted.evidence)
        self._deliver(trial, replace(score, evidence=evidence, wall_s=None, worker=None))
