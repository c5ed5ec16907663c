"""Whether a model gives the same answers in every run, and two models the same as each other."""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain
from statistics import fmean

from steelyard.stats.agreement import Agreement
from steelyard.stats.intervals import share_interval
from steelyard.suites.pairs.questions.benchmark import Mark, Runs
from steelyard.suites.pairs.questions.normal_form import normal_form


def agreement_of(
    measure: Callable[..., Agreement | None], side: int, *models: Sequence[Runs]
) -> Agreement | None:
    """Questions about one program go together, so the share and its interval are over pairs."""
    answers = [[_answers(pair, side) for pair in model] for model in models]
    if not (pooled := measure(*(list(chain(*model)) for model in answers))):
        return None
    shares = [found.share for pair in zip(*answers, strict=True) if (found := measure(*pair))]
    return Agreement(fmean(shares), share_interval(shares), pooled.kappa, len(shares))


def _answers(pair: Runs, side: int) -> list[list[Hashable]]:
    return [[_gist(run.sides[side]) for run in question] for question in zip(*pair, strict=True)]


def _gist(mark: Mark) -> Hashable:
    """All right answers agree. A reply without an answer agrees with nothing."""
    return object() if mark.answer is None else mark.right or normal_form(mark.answer)
