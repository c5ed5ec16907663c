"""Makes calls to a server, and waits out its absence once it has been seen."""

import ssl
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec

from steelyard.core.errors import InputError, Outage, PlatformError
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.release import VERSION
from steelyard.core.wording import printable, shortened
from steelyard.engine.venue import Question
from steelyard.server.calls import (
    MAX_ARTIFACTS_AT_ONCE,
    MSGPACK,
    FindMissing,
    PutArtifacts,
    result_type,
)
from steelyard.server.login import Login, is_loopback
from steelyard.store.artifacts import Artifacts, Origin

Result = TypeVar("Result")
Served = TypeVar("Served", covariant=True)

_PATIENCE_S = 600.0
_MOST_REFUSALS = 5
_DIGESTS_AT_ONCE = 50_000
_SMALL_BYTES, _BYTES_AT_ONCE = 256 << 10, 4 << 20


class Call(Protocol[Served]):
    def serve(self, desk: Any, caller: Any) -> Served: ...


class _TooOften(Outage):
    def __init__(self, message: str, wait_s: int) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class Client(Origin):
    def __init__(self, login: Login, *, patient: bool = True) -> None:
        self.url, self._patient, self._has_answered = login.url, patient, False
        self.login, address = login, urlsplit(login.url)
        try:
            own = ssl.create_default_context(cadata=login.authority) if login.authority else None
        except (ssl.SSLError, ValueError, TypeError):
            raise InputError(
                "The authority's certificate cannot be read. Give a PEM file."
            ) from None
        self._http = httpx2.Client(
            base_url=login.url,
            headers={
                "Authorization": f"Bearer {login.token}",
                "Steelyard-Version": VERSION,
                "Accept": f"{MSGPACK}, */*",
            },
            verify=own or address.scheme == "https",
            trust_env=not is_loopback(address.hostname or ""),
            timeout=httpx2.Timeout(3600, connect=10),
        )

    def close(self) -> None:
        self._http.close()

    def ask(self, operation: Question[Result] | Call[Result]) -> Result:
        kind: Any = type(operation)
        method, path = kind.route.split()
        fields = msgspec.to_builtins(operation)
        given: dict[str, Any] = {
            "content": to_json(fields),
            "headers": {"Content-Type": "application/json"},
        }
        if method == "GET":
            given = {
                "params": {
                    n: printable(v) if isinstance(v, str) else v
                    for n, v in fields.items()
                    if v is not None
                }
            }
        response = self._retried(lambda: _checked(self._http.request(method, path, **given)))
        try:
            is_packed = response.headers.get("content-type") == MSGPACK
            plain = (
                msgspec.msgpack.decode(response.content) if is_packed else from_json(response.text)
            )
            found: Result = msgspec.convert(plain, result_type(kind))
        except (ValueError, RecursionError):
            raise InputError(f"{self.url} does not answer as a Steelyard server does.") from None
        return found

    def send(self, artifacts: Artifacts, digests: Sequence[str]) -> None:
        """Those that the server lacks."""
        for start in range(0, len(digests), _DIGESTS_AT_ONCE):
            some = list(digests[start : start + _DIGESTS_AT_ONCE])
            # Only those that were offered: the answer must not choose what leaves this machine.
            self._put_all(artifacts, set(some).intersection(self.ask(FindMissing(some))))

    def fetch(self, artifacts: Artifacts, digests: Sequence[str]) -> None:
        for digest in digests:
            self._retried(partial(self._get, artifacts, digest))

    def _put_all(self, artifacts: Artifacts, digests: set[str]) -> None:
        small: list[bytes] = []
        size = 0
        for digest in digests:
            if artifacts.path(digest).stat().st_size > _SMALL_BYTES:
                self._retried(partial(self._put, artifacts, digest))
                continue
            small.append(artifacts.get(digest))
            size += len(small[-1])
            if size > _BYTES_AT_ONCE or len(small) == MAX_ARTIFACTS_AT_ONCE:
                self.ask(PutArtifacts(small))
                small, size = [], 0
        if small:
            self.ask(PutArtifacts(small))

    def _put(self, artifacts: Artifacts, digest: str) -> None:
        with artifacts.open(digest) as file:
            _checked(self._http.put(f"/api/artifacts/{digest}", content=file))

    def _get(self, artifacts: Artifacts, digest: str) -> None:
        with self._http.stream("GET", f"/api/{artifacts.shelf}/{digest}") as response:
            _checked(response)
            with artifacts.receiving(digest) as file:
                file.writelines(response.iter_bytes())

    def _retried(self, attempt: Callable[[], Result]) -> Result:
        """Every call may be made twice without harm."""
        deadline, refusals = None, 0
        while True:
            try:
                found = attempt()
                self._has_answered = True
                return found
            except (httpx2.TransportError, Outage) as error:
                if isinstance(error, _TooOften) and (refusals := refusals + 1) <= _MOST_REFUSALS:
                    time.sleep(error.wait_s)
                    continue
                cause = str(error).rstrip(".") or type(error).__name__
            problem = f"The server {self.url} cannot be used: {cause}."
            if not (self._patient and self._has_answered) or (
                deadline and time.monotonic() > deadline
            ):
                raise Outage(problem)
            if deadline is None:
                deadline = time.monotonic() + _PATIENCE_S
                print(printable(f"{problem} Waiting for it."), file=sys.stderr, flush=True)
            time.sleep(0.5)


def _checked(response: httpx2.Response) -> httpx2.Response:
    if response.is_success:
        return response
    response.read()
    try:
        message = str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        said = shortened(" ".join(response.text.split()), 200)
        message = (
            f"{response.url.host} answered {response.status_code} {response.reason_phrase}: {said}"
        )
    if response.status_code == 429:
        wait = response.headers.get("retry-after", "")
        raise _TooOften(message, min(int(wait), 60) if wait.isdecimal() else 1)
    if response.status_code in (502, 503, 504):
        raise Outage(message)
    raise (PlatformError if response.status_code in (422, 500) else InputError)(message)
