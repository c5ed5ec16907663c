"""`steelyard view`: the viewer for this machine's user, on loopback."""

from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from steelyard.server.listening import listen, serve_on
from steelyard.server.owner_only import OwnerOnly
from steelyard.server.viewer import asset_routes, page_routes, problem_page
from steelyard.store.database import Database

USUAL_PORT = 8470


def view(database: Database, port: int | None, announce: Callable[[str], None]) -> None:
    """Until it is interrupted."""
    app = FastAPI(openapi_url=None, exception_handlers={HTTPException: _no_such_page})
    # A page elsewhere can point its own name at 127.0.0.1, but not change the name that is sent.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_middleware(OwnerOnly)
    app.include_router(page_routes(database))
    app.include_router(asset_routes())
    with listen("127.0.0.1", port, USUAL_PORT) as listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/")
        serve_on(listener, app, proxy_headers=False)  # or a header could rename the client


async def _no_such_page(request: Request, error: HTTPException) -> Response:
    return problem_page(f"{error.detail}.", error.status_code)
