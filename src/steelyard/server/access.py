"""Who is calling: a token for the API, and for pages a cookie that logging in gives."""

import hmac
import secrets
from urllib.parse import parse_qs, quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from steelyard.report.model import Report
from steelyard.server.limits import (
    MAX_CALLS_OF_A_STRANGER,
    MAX_CALLS_OF_A_TOKEN,
    MAX_FORM_BYTES,
    Rate,
    Refusal,
    body_of,
)
from steelyard.server.viewer import page_response
from steelyard.store import tokens
from steelyard.store.database import Database
from steelyard.store.files import write_secret
from steelyard.store.tokens import Role, Token

_COOKIE = "steelyard"
_COOKIE_S = 7 * 24 * 3600


class Access:
    def __init__(self, database: Database, *, is_secure: bool) -> None:
        self._database, self._is_secure = database, is_secure
        path = database.home.folder / "server" / "cookie-key"
        if not path.exists():
            write_secret(path, secrets.token_bytes(32))
        self._key = path.read_bytes()
        self._tokens = Rate(MAX_CALLS_OF_A_TOKEN, "A token")
        self._strangers = Rate(MAX_CALLS_OF_A_STRANGER, "Without a valid token, an address")

    async def stranger(self, request: Request) -> None:
        self._strangers.count(request.client.host if request.client else "")

    async def caller(
        self, request: Request, role: Role | None, *, by_cookie: bool = False
    ) -> Token:
        """A cookie opens only pages, so no other site can make a browser change anything."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        digest = tokens.digest_of(secret.strip()) if scheme.lower() == "bearer" else None
        if digest is None and by_cookie:
            cookie = request.cookies.get(_COOKIE, "")
            claimed = cookie.partition(".")[0]
            digest = (
                claimed
                if hmac.compare_digest(self._cookie(claimed).encode(), cookie.encode())
                else None
            )
        try:
            if digest is None:
                raise Refusal(401, "This needs a token. Run `steelyard login URL`.")
            token = await run_in_threadpool(self._valid, digest)
        except Refusal:
            await self.stranger(request)
            raise
        request.state.caller = token.name
        self._tokens.count(token.name)
        return _allowed(token, role)

    def login_routes(self) -> APIRouter:
        router = APIRouter()

        @router.get("/login", dependencies=[Depends(self.stranger)])
        def login_page() -> Response:
            return login_response("/", 200)

        @router.post("/login", dependencies=[Depends(self.stranger)])
        async def log_in(request: Request) -> Response:
            form = parse_qs((await body_of(request, MAX_FORM_BYTES)).decode(errors="replace"))
            digest, onward = (
                tokens.digest_of(form.get("token", [""])[0].strip()),
                form.get("next", ["/"])[0],
            )
            onward = "/" + quote(onward, "/?&=%+@").lstrip("/")  # never another site
            try:
                if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
                    raise Refusal(403, "Another site sent this form. Enter your token here.")
                _allowed(await run_in_threadpool(self._valid, digest), "read")
            except Refusal as refusal:
                return login_response(onward, refusal.status, str(refusal))
            response = RedirectResponse(onward, 303)
            response.set_cookie(
                _COOKIE, self._cookie(digest), _COOKIE_S, httponly=True, secure=self._is_secure
            )
            return response

        @router.post("/logout")
        async def log_out(request: Request) -> Response:
            await self.caller(request, "read", by_cookie=True)
            response = RedirectResponse("/login", 303)
            response.delete_cookie(_COOKIE)
            return response

        return router

    def _cookie(self, digest: str) -> str:
        """Neither it nor the database alone gives a way in to the API."""
        return f"{digest}.{hmac.digest(self._key, digest.encode(), 'sha256').hex()}"

    def _valid(self, digest: str) -> Token:
        with self._database.reading() as connection:
            token = tokens.with_digest(connection, digest)
        if token is None or token.state != "valid":
            cause = token.state if token else "not known here"
            raise Refusal(401, f"The token is {cause}. Ask an administrator for another.")
        return token


def _allowed(token: Token, role: Role | None) -> Token:
    if role and not token.may(role):
        raise Refusal(
            403, f"This needs the role {role}, and the token {token.name} has {token.role}."
        )
    return token


def login_response(onward: str, status: int, problem: str | None = None) -> Response:
    hint = "An administrator makes one with `steelyard token create`."
    page = Report(title="Log in", subtitle=hint, warnings=[problem] if problem else [])
    return page_response(page, status, login=onward)
