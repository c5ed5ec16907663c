"""What a provider's error means, whichever provider and library it came through."""

import json
import math
import re
import textwrap
import time
from collections.abc import Iterator, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

from steelyard.llm.faults import ModelError, Setback
from steelyard.llm.messages import Finish

_LONGEST_MESSAGE = 500

# Not the bare word "quota": Google and AWS use it for limits that lift within a minute.
_SPENT_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|billing_not_active|credit balance|PerDay|"
    r"insufficient (balance|credit)|credits are depleted|spend(ing)?[ _](limit|cap)|"
    r"too many tokens per day|API usage limits",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")
_BLOCKED = re.compile(
    r'"code": "(content_filter|content_policy_violation)"|prompt was flagged|'
    r"blocked by content filtering"
)
_OUT_OF_TOKENS = re.compile(r"Could not finish the message because max_tokens")


class Rejection(Exception):
    """An error that a server answered with."""

    def __init__(self, status: int, body: object, headers: Mapping[str, str]) -> None:
        """`body` is text, or parsed JSON."""
        body = _parsed(body)
        self.status = status
        self.headers = {name.lower(): value for name, value in headers.items()}
        self.message = " ".join(_message_in(body).split())
        self._body = json.dumps(body, default=str)
        # Cut between words, since half of an echoed key could not be recognised and struck.
        brief = textwrap.shorten(self.message, _LONGEST_MESSAGE)
        super().__init__(f"{status} ({brief or 'no message'})")

    @classmethod
    def of(cls, response: Any) -> "Rejection":
        """From a response of httpx or httpx2."""
        return cls(response.status_code, response.read(), response.headers)

    def finish(self) -> Finish | None:
        """How the reply ended, where a provider reports a block or a cut-off as an error."""
        if self.status != 400:
            return None
        if _BLOCKED.search(self._body):
            return "refused"
        return "length" if _OUT_OF_TOKENS.search(self.message) else None

    def fault(self, endpoint: str, key_name: str) -> ModelError | Setback:
        status = self.status
        said = f"{endpoint} answered {self}"
        if status in (401, 403) or _BAD_KEY.search(self._body):
            return ModelError(f"{said}: check {key_name}, and that it may use this model.")
        if status == 402 or (status < 500 and _SPENT_QUOTA.search(self._body)):
            return ModelError(f"{said}: the quota is spent, so raise it or wait until it renews.")
        if status in (408, 409, 424, 425, 429, 499) or (status >= 500 and status != 501):
            return Setback(
                said,
                retry_after_s=self._retry_after_s(),
                overloaded=status in (408, 429, 503, 504, 524, 529),
                maybe_billed=status in (408, 499, 502, 504, 524),
            )
        if status < 400:
            target = self.headers.get("location", "another address").partition("?")[0]
            return ModelError(f"{endpoint} redirects to {target}: correct --base-url.")
        if status in (404, 405, 501):
            return ModelError(f"{said}: check --model and --base-url.")
        return ModelError(f"{said}: change the setting that it names.")

    def _retry_after_s(self) -> float | None:
        after = self.headers.get("retry-after", "")
        retry_info = re.search(r'"retryDelay": "([\d.]+)s"', self._body)
        waits_s = (
            _number(self.headers.get("retry-after-ms", "")) / 1000,
            _number(after),
            _seconds_until(after),
            _number(retry_info[1] if retry_info else ""),
        )
        return next((max(wait_s, 0.0) for wait_s in waits_s if math.isfinite(wait_s)), None)


def connection_fault(error: BaseException, endpoint: str) -> ModelError | Setback:
    """For a request that got no whole answer."""
    causes = list(_causes(error))
    # The libraries share no exception classes, but they do name them alike.
    kinds = " ".join(type(cause).__name__ for cause in causes)
    details = " ".join(map(str, causes))
    if "SSLCertVerificationError" in kinds or "CERTIFICATE_VERIFY_FAILED" in details:
        return ModelError(
            f"The certificate of {endpoint} cannot be verified: install its authority's "
            "certificate or, if you trust the network, give --no-verify-certificate."
        )
    if re.search("WRONG_VERSION_NUMBER|record layer failure", details):
        return ModelError(f"{endpoint} does not speak TLS: start --base-url with http://.")
    root = str(causes[-1]) or type(causes[-1]).__name__
    if re.search("ConnectError|ConnectTimeout|NewConnectionError|Proxy", kinds):
        return Setback(f"cannot connect to {endpoint} ({root})")
    if "Timeout" in kinds:
        return Setback(f"{endpoint} did not answer in time", overloaded=True, maybe_billed=True)
    return Setback(f"{endpoint} dropped the connection ({root})", maybe_billed=True)


def raise_unless_success(response: Any) -> None:
    """A response hook of httpx, for libraries whose own errors lose the headers or the body."""
    if not response.is_success:
        raise Rejection.of(response)


def raise_if_error(body: object) -> None:
    """Gateways send the status 200 early, and then an error in place of the reply."""
    parsed = _parsed(body)
    if isinstance(parsed, dict) and (error := parsed.get("error")):
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        raise Rejection(429 if _SPENT_QUOTA.search(code) else status, parsed, {})


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _parsed(body: object) -> object:
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    try:
        return json.loads(body) if isinstance(body, str) else body
    except ValueError:
        return body


def _message_in(body: object) -> str:
    if isinstance(body, list):
        return "; ".join(map(_message_in, body))
    if isinstance(body, dict):
        if "loc" in body and "msg" in body:  # FastAPI, which also echoes the request.
            return f"{body['loc']}: {body['msg']}"
        for field in ("message", "Message", "error", "detail"):
            if body.get(field):
                return _message_in(body[field])
    return str(body or "")


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds_until(http_date: str) -> float:
    try:
        moment = parsedate_to_datetime(http_date)
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
