"""How many requests may be under way, and how long to wait after one fails."""

import random
import time

from steelyard.llm.faults import Setback

LONGEST_WAIT_S = 600.0

_FIRST_BACKOFF_S = 0.5
_LONGEST_BACKOFF_S = 60.0
_RECOVERY = 0.25


def backoff_s(setback: Setback, attempts: int) -> float:
    """Never less than the provider asked for. Chance keeps the retries from coming as one."""
    if setback.retry_after_s:
        return setback.retry_after_s * random.uniform(1, 1.1)
    longest = min(_FIRST_BACKOFF_S * 2.0 ** min(attempts - 1, 20), _LONGEST_BACKOFF_S)
    return longest * random.uniform(0.5, 1)


class Pace:
    """Halves when the provider is overloaded, and recovers as it answers."""

    def __init__(self, most: int) -> None:
        self._most, self._allowed = most, float(most)
        self._halved_at = self._paused_until = 0.0

    def allows(self, under_way: int) -> bool:
        return under_way < int(self._allowed) and not self.pause_s()

    def pause_s(self) -> float:
        return max(self._paused_until - time.monotonic(), 0.0)

    def answered(self) -> None:
        self._allowed = min(self._allowed + _RECOVERY, self._most)

    def set_back(self, setback: Setback, sent_at: float) -> None:
        now = time.monotonic()
        if setback.retry_after_s:  # a limit is the account's, so every request waits
            self._paused_until = max(self._paused_until, now + setback.retry_after_s)
        if setback.overloaded and sent_at > self._halved_at:
            self._allowed, self._halved_at = max(self._allowed / 2, 1.0), now
