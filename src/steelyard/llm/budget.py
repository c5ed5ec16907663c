"""A limit on spending that holds however many requests are under way."""

import math

from msgspec.structs import replace

from steelyard.core.errors import InputError, PlatformError
from steelyard.llm.messages import Request, Usage
from steelyard.llm.prices import Price, dollars, worst_usage

NOT_BILLED = Usage(0, 0)


class Budget:
    """Its caller holds a lock. Without a limit it only keeps count."""

    def __init__(self, limit_usd: float | None, price: Price | None, spent_usd: float) -> None:
        if limit_usd is not None and not 0 <= limit_usd < math.inf:
            raise InputError(f"--budget is {limit_usd}. Give a sum in US dollars, 0 or above.")
        if limit_usd is not None and price is None:
            raise InputError(
                "The model has no known price, so --budget could not hold. Give --price IN,OUT, "
                "in US dollars for a million input and output tokens."
            )
        self.limit_usd, self.spent_usd = limit_usd, spent_usd
        self.spent_elsewhere_usd = 0.0
        """By other runs under the same limit."""
        self._price, self._reserved_usd, self._under_way = price, 0.0, 0
        self._excess: float | None = None
        """The most that a request has cost, as a multiple of its worst case, and at least 1."""

    @property
    def committed_usd(self) -> float:
        """What is spent if every request under way costs all that it can."""
        return self.spent_usd + self._reserved_usd * (self._excess or 1)

    def reserve(self, request: Request) -> Request | None:
        """The request with as many of its choices as are sure to fit, or None if not one is."""
        if self.limit_usd is None:
            return request
        # Some servers bill past the token limit, so one reply must first show what it costs.
        if self._excess is None and self._under_way:
            return None
        left_usd = self.limit_usd - self.spent_elsewhere_usd
        for choices in range(request.choices if self._excess else 1, 0, -1):
            fewer = replace(request, choices=choices)
            worst = self._worst_usd(fewer)
            if self.committed_usd + worst * (self._excess or 1) <= left_usd:
                self._reserved_usd += worst
                self._under_way += 1
                return fewer
        return None

    def settle(self, request: Request, usage: Usage | None) -> None:
        """A request that may have cost anything has no `usage`, and counts at its worst."""
        if self._price is None:
            return
        worst = self._worst_usd(request)
        cost = self._price.usd(usage) if usage else worst * (self._excess or 1)
        self.spent_usd += cost
        if self.limit_usd is not None:
            self._under_way -= 1
            self._reserved_usd = self._reserved_usd - worst if self._under_way else 0.0
            if usage != NOT_BILLED:
                self._excess = max(self._excess or 1, cost / worst if worst else 1)

    def reached(self, request: Request) -> PlatformError:
        next_usd = self._worst_usd(replace(request, choices=1)) * (self._excess or 1)
        spent_usd = self.spent_usd + self.spent_elsewhere_usd
        beyond = " The server bills beyond the token limit." if (self._excess or 1) > 1 else ""
        return PlatformError(
            f"The budget of {dollars(self.limit_usd or 0)} is reached: this run has spent up to "
            f"{dollars(spent_usd)}, and another reply could cost {dollars(next_usd)}."
            f"{beyond} Raise --budget to go on."
        )

    def _worst_usd(self, request: Request) -> float:
        assert self._price
        return self._price.usd(worst_usage(request))
