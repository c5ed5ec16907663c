"""The team server's application: the API, and the viewer behind the login."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import cache
from typing import Any, get_origin

import anyio.to_thread
import msgspec
from fastapi import Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from steelyard.core.errors import InputError, Outage, SteelyardError
from steelyard.core.jsonvalues import to_json
from steelyard.core.release import VERSION
from steelyard.operations import Operation
from steelyard.server.access import Access, login_response
from steelyard.server.calls import MSGPACK
from steelyard.server.description import description, operations
from steelyard.server.desk import Desk
from steelyard.server.limits import (
    MAX_ARTIFACT_BYTES,
    MAX_BODY_BYTES,
    Refusal,
    body_of,
    chunks_of,
    parsed,
)
from steelyard.server.logs import log, log_fault
from steelyard.server.viewer import artifact_response, asset_routes, page_routes, problem_page
from steelyard.store.artifacts import Shelf
from steelyard.store.tokens import Token

_THREADS = 200
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Endpoint = Callable[..., Awaitable[Response]]


def application(desk: Desk, *, is_secure: bool) -> FastAPI:
    access = Access(desk.database, is_secure=is_secure)
    handlers: dict[Any, Any] = dict.fromkeys((SteelyardError, HTTPException), _problem)
    app = FastAPI(
        openapi_url=None,
        exception_handlers=handlers,
        lifespan=_with_threads,
        redirect_slashes=False,
    )
    app.add_middleware(_Logged)
    for kind in operations():
        method, path = kind.route.split()
        app.router.add_route(path, _endpoint(kind, desk, access), [method])
    shelves: tuple[Shelf, ...] = "artifacts", "outputs"
    for shelf in shelves:
        app.router.add_route(f"/api/{shelf}/{{digest}}", _download(shelf, desk, access), ["GET"])
    app.router.add_route("/api/artifacts/{digest}", _upload(desk, access), ["PUT"])

    async def reader(request: Request) -> None:
        await access.caller(request, "read", by_cookie=True)

    app.include_router(page_routes(desk.database), dependencies=[Depends(reader)])
    app.include_router(access.login_routes())
    app.include_router(asset_routes())
    public = [Depends(access.stranger)]
    described = cache(description)

    @app.get("/openapi.json", dependencies=public)
    def openapi() -> Response:
        return _json(described())

    @app.get("/health", dependencies=public)
    def health() -> Response:
        try:
            with desk.database.reading():
                return _json({"status": "ok"})
        except SteelyardError:  # the cause may name hosts, and this route is public
            return _json({"error": "The database does not answer."}, 503)

    return app


@asynccontextmanager
async def _with_threads(app: FastAPI) -> AsyncIterator[None]:
    """Some calls wait for workers, and must not keep the others out."""
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    yield


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(msgspec.to_builtins(value)), status, _HEADERS, "application/json")


def _answer(request: Request, value: Any) -> Response:
    """MessagePack is several times as quick, but has no huge integer and no broken text."""
    if MSGPACK in request.headers.get("accept", ""):
        with suppress(OverflowError, UnicodeError):
            return Response(msgspec.msgpack.encode(value), 200, _HEADERS, MSGPACK)
    return _json(value)


def _endpoint(kind: type[Operation], desk: Desk, access: Access) -> Endpoint:
    lists = {field.name for field in msgspec.structs.fields(kind) if get_origin(field.type) is list}

    def serve(request: Request, body: bytes, caller: Token) -> Response:
        query = request.query_params
        try:
            if request.method == "POST":
                call: Any = msgspec.convert(parsed(body), kind)
            else:
                given = {
                    name: query.getlist(name) if name in lists else query[name] for name in query
                }
                call = msgspec.convert(given, kind, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The request cannot be read: {error}.") from None
        try:
            return _answer(
                request,
                call.serve(desk, caller) if hasattr(call, "serve") else call.perform(desk.database),
            )
        except (UnicodeError, OverflowError, RecursionError):
            raise InputError("The request holds text or a number that cannot be stored.") from None

    async def endpoint(request: Request) -> Response:
        caller = await access.caller(request, kind.role)
        if (theirs := request.headers.get("steelyard-version", VERSION)) != VERSION:
            raise InputError(
                f"The server has Steelyard {VERSION}, and you have {theirs}. Install the same."
            )
        return await run_in_threadpool(
            serve, request, await body_of(request, MAX_BODY_BYTES), caller
        )

    return endpoint


def _download(shelf: Shelf, desk: Desk, access: Access) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        await access.caller(request, "read", by_cookie=True)
        digest = request.path_params["digest"]
        return await run_in_threadpool(
            artifact_response, desk.database.home.shelf(shelf), digest, digest
        )

    return endpoint


def _upload(desk: Desk, access: Access) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        await access.caller(request, "publish")
        digest = request.path_params["digest"]
        with ExitStack() as receiving:
            file = receiving.enter_context(desk.database.home.artifacts.receiving(digest))
            async for chunk in chunks_of(request, MAX_ARTIFACT_BYTES):
                file.write(chunk)
            await run_in_threadpool(receiving.pop_all().close)
        return _json(digest)

    return endpoint


async def _problem(request: Request, error: Exception) -> Response:
    status, message = 422, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
    elif isinstance(error, Refusal):
        status = error.status
    elif isinstance(error, Outage):
        status = 503
    elif isinstance(error, SteelyardError) and error.exit_status == InputError.exit_status:
        status = 400
    if request.url.path.startswith("/api/"):
        response = _json({"error": message}, status)
    elif status == 401:
        onward = f"{request.url.path}?{request.url.query}" if request.method == "GET" else "/"
        response = login_response(onward, status)
    else:
        response = problem_page(message, status)
    response.headers.update(getattr(error, "headers", None) or {})
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


class _Logged:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), None

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        request = {"method": scope["method"], "path": scope["path"]}
        try:
            await self._app(scope, receive, noting)
        except ClientDisconnect:
            pass
        except Exception as error:
            log_fault(error, **request)
            if status is None:
                failure = {"error": "The server met a fault in Steelyard. Its log has more."}
                await _json(failure, 500)(scope, receive, noting)
        milliseconds = round(1000 * (time.perf_counter() - start), 1)
        return log(
            "request",
            **request,
            status=status,
            ms=milliseconds,
            token=scope.get("state", {}).get("caller"),
        )
