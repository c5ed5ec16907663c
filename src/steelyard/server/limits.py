"""How much a server takes from a caller, and how it refuses more."""

import time
from collections import Counter
from collections.abc import AsyncIterator
from math import ceil
from typing import Any

from fastapi import Request

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json

MAX_BODY_BYTES = 32 << 20
MAX_ARTIFACT_BYTES = 2 << 30
MAX_FORM_BYTES = 10_000
MAX_NESTING = 200
MAX_CONNECTIONS = 1000
MAX_CALLS_OF_A_TOKEN, MAX_CALLS_OF_A_STRANGER, WINDOW_S = 5000, 300, 10


class Refusal(InputError):
    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class Rate:
    """Counts each caller's requests. For the event loop's thread."""

    def __init__(self, most: int, whose: str) -> None:
        self._most, self._whose = most, whose
        self._counts, self._until = Counter[str](), 0.0

    def count(self, caller: str) -> None:
        if (now := time.monotonic()) >= self._until:
            self._counts, self._until = Counter(), now + WINDOW_S
        self._counts[caller] += 1
        if self._counts[caller] > self._most:
            wait_s = ceil(self._until - now)
            raise Refusal(
                429,
                f"{self._whose} may make {self._most:,} requests in {WINDOW_S} s. "
                f"Try again in {wait_s} s.",
                {"Retry-After": str(wait_s)},
            )


async def body_of(request: Request, most_bytes: int) -> bytes:
    return b"".join([chunk async for chunk in chunks_of(request, most_bytes)])


async def chunks_of(request: Request, most_bytes: int) -> AsyncIterator[bytes]:
    too_large = Refusal(413, f"The request is over the limit of {most_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > most_bytes:
            raise too_large
        yield chunk


def parsed(body: bytes) -> Any:
    too_deep = InputError(
        f"The request is nested more than {MAX_NESTING} levels deep, which is the limit."
    )
    try:
        level = [value := from_json(body.decode())]
    except RecursionError:
        raise too_deep from None
    for _ in range(MAX_NESTING + 1):
        outers = (each for each in level if type(each) in (list, dict))
        if not (level := [x for it in outers for x in (it.values() if type(it) is dict else it)]):
            return value
    raise too_deep
