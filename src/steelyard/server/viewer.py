"""The pages over HTTP."""

import mimetypes
from collections.abc import Callable
from pathlib import PurePosixPath

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, HTMLResponse

from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.jsonvalues import to_json
from steelyard.core.wording import printable
from steelyard.engine.browsing import Browser
from steelyard.engine.inspecting import artifacts_of
from steelyard.report.html import as_page, asset
from steelyard.report.model import Report
from steelyard.report.pages.addresses import ADDRESSES, DownloadAt, address_from
from steelyard.report.pages.routes import page_at
from steelyard.report.pages.site import Site
from steelyard.store.artifacts import Artifacts
from steelyard.store.database import Database
from steelyard.views import view_of

_PATIENCE_S = 1.0
_ASSETS = ("style.css", "refresh.js", "icon.svg")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_DOWNLOAD_HEADERS = _HEADERS | {"Content-Security-Policy": "default-src 'none'; sandbox"}


def page_response(report: Report, status: int = 200, **more: object) -> HTMLResponse:
    return HTMLResponse(as_page(report, **more), status, _HEADERS)


def problem_page(message: str, status: int) -> HTMLResponse:
    return page_response(Report(title="This page cannot be shown", warnings=[message]), status)


def page_routes(database: Database) -> APIRouter:
    site = Site(Browser(database, _PATIENCE_S), view_of)

    def show(request: Request) -> Response:
        try:
            address = address_from(request.scope["route"].path, dict(request.query_params))
            if isinstance(address, DownloadAt):
                return _download(site, address)
            return page_response(
                page_at(site, address), caller=getattr(request.state, "caller", None)
            )
        except SteelyardError as error:
            return problem_page(str(error), 404 if isinstance(error, InputError) else 503)

    router = APIRouter(include_in_schema=False)
    for path in ADDRESSES:
        router.add_api_route(path, show)
    return router


def asset_routes() -> APIRouter:
    def serving(name: str) -> Callable[[], Response]:
        content, kind = asset(name), mimetypes.guess_type(name)[0]
        return lambda: Response(content, 200, _HEADERS | {"Cache-Control": "max-age=300"}, kind)

    router = APIRouter(include_in_schema=False)
    for name in _ASSETS:
        router.add_api_route(f"/assets/{name}", serving(name))
    return router


def _download(site: Site, address: DownloadAt) -> Response:
    """Whatever an artifact holds, a browser only saves it."""
    opened = site.open(address.id)
    trial = opened.trials(range(address.trial, address.trial + 1)).get(address.trial)
    if trial is None:
        raise InputError(f"Evaluation {opened.evaluation.id} has no answer for that trial.")
    if not address.stage:
        (item,) = opened.items(opened.index.positions_of([address.trial]).tolist())
        disposition = {"Content-Disposition": f'attachment; filename="trial-{address.trial}.json"'}
        content = to_json({"item": item, **trial})
        return Response(content, 200, _DOWNLOAD_HEADERS | disposition, "application/octet-stream")
    digest = artifacts_of(trial)[address.stage].get(address.name)
    if digest is None:
        raise InputError(f"That trial has no artifact {address.name}.")
    return artifact_response(opened.home.outputs, digest, PurePosixPath(address.name).name)


def artifact_response(artifacts: Artifacts, digest: str, name: str) -> Response:
    if artifacts.fetch([digest]):
        raise InputError(f"There is no artifact {digest}.")
    path, name = artifacts.path(digest), printable(name)
    return FileResponse(path, 200, _DOWNLOAD_HEADERS, "application/octet-stream", filename=name)
