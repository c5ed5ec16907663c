"""What `--category` chooses: metrics, or the pairs of a manifest's category."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.suites.pairs.corpus import Corpus
from steelyard.suites.pairs.static.factors import METRICS

_PAIRS_ONLY = "pairs:"


def chosen(corpus: Corpus, names: Sequence[str]) -> tuple[Corpus, list[str]]:
    """A name that is both means the metric, and `pairs:NAME` the category. By default, all."""
    known = {_folded(name): name for name in METRICS}
    listed_categories = list(dict.fromkeys(pair.category for pair in corpus.pairs if pair.category))
    own = set(map(_folded, listed_categories))
    metrics, categories = set(), set()
    for given in names:
        for name in [given] if _category(given) in own else given.split(","):
            if _folded(name) in known:
                metrics.add(known[_folded(name)])
            elif _category(name) in own:
                categories.add(_category(name))
            else:
                others = f", or a category of pairs ({listed(listed_categories, 20)})" * bool(own)
                raise InputError(
                    f"--category is {name!r}. Give a metric ({listed(METRICS)}){others}."
                )
    pairs = [
        pair for pair in corpus.pairs if not categories or _folded(pair.category) in categories
    ]
    return replace(corpus, pairs=pairs), [m for m in METRICS if m in metrics or not metrics]


def _category(name: str) -> str:
    return _folded(name).removeprefix(_PAIRS_ONLY)


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
