"""Which settings a hosted model takes, learnt from what it rejects."""

import re
import threading
from collections.abc import Mapping
from typing import Any

from steelyard.llm.backends.rejections import Rejection
from steelyard.llm.messages import Request

Settings = Mapping[str, Any]
"""Those of one request, under OpenAI's names."""

_SPELLINGS = {
    "top_p": r"\btop_?p\b",
    "temperature": r"\btemperature\b",
    "stop": r"\bstop(_?sequences)?\b",
    "max_tokens": r"\bmax_tokens\b",
    "max_completion_tokens": r"\bmax_completion_tokens\b",
}
_CHOICES = re.compile(
    r"(?<![\w\\-])n\b|\bn_cmpl\b|one completion choice|candidate_?count|(one|multiple) candidate",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (be )?(support|allow|permit|accept|enabled)|no longer support|"
    r"deprecated|unrecognized|unknown (field|param|name|arg)|unexpected (field|keyword)|"
    r"cannot both|only be set to|only (the default|1(\.0)? is)",
    re.IGNORECASE,
)
_OUT_OF_RANGE = re.compile(
    r"range|between|too (large|high|small|low)|at (most|least)|maximum|minimum|exceed|"
    r"(greater|less|more|higher|lower) than|above|below|[<>≤≥]",
    re.IGNORECASE,
)


class Negotiation:
    """Threads share one. Settings are only ever given up, so asking again cannot go on for ever."""

    def __init__(self, most_choices: int, most_stops: int) -> None:
        self.most_choices = most_choices
        self._most_stops = most_stops
        self._rejected: frozenset[str] = frozenset()
        self._lock = threading.Lock()

    def settings(self, request: Request, limit_names: tuple[str, ...]) -> Settings:
        """`limit_names` are the names that the token limit may go by, the likeliest first."""
        sampling, rejected = request.sampling, self._rejected
        wanted: dict[str, Any] = {"temperature": sampling.temperature}
        if sampling.temperature > 0:
            wanted["top_p"] = sampling.top_p
        # Anthropic refuses a stop string that is all white space.
        if stops := [stop for stop in request.prompt.stop if stop.strip()][: self._most_stops]:
            wanted["stop"] = stops
        # Some models refuse even n=1.
        if (choices := min(request.choices, self.most_choices)) > 1:
            wanted["n"] = choices
        limit_name = next((name for name in limit_names if name not in rejected), limit_names[-1])
        kept = {name: value for name, value in wanted.items() if name not in rejected}
        return {**kept, limit_name: sampling.max_tokens}

    def give_way(self, rejection: Rejection, sent: Settings, limit_names: tuple[str, ...]) -> str:
        """The setting that the next request will differ in. Empty if no setting is to blame.

        It judges by what this request sent, so all that meet one rejection at once go on alike.
        """
        message = rejection.message
        # llama.cpp reports some bad requests as 500.
        if "n" in sent and rejection.status in (400, 422, 500) and _CHOICES.search(message):
            stated = [n for n in map(int, re.findall(r"\b\d{1,4}\b", message)) if 0 < n < sent["n"]]
            guess = 1 if _UNSUPPORTED.search(message) else sent["n"] // 2
            with self._lock:
                self.most_choices = min(self.most_choices, max(stated, default=guess))
            return "n"
        if rejection.status not in (400, 422) or not _UNSUPPORTED.search(message):
            return ""
        name = _blamed(message, sent)
        # A budget rests on the token limit, so it is renamed but never dropped.
        if not name or name == limit_names[-1] or _OUT_OF_RANGE.search(message):
            return ""
        with self._lock:
            self._rejected |= {name}
        return name


def _blamed(message: str, sent: Settings) -> str:
    """The setting named first, since a message may go on to suggest others."""
    places = {
        name: found.start()
        for name, spelling in _SPELLINGS.items()
        if name in sent and (found := re.search(spelling, message, re.IGNORECASE))
    }
    if "top_p" in places and re.search(r"\b(both|together)\b", message):
        return "top_p"  # The temperature matters more.
    return min(places, key=places.__getitem__, default="")
