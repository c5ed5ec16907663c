"""Takes a port, and serves an application on it."""

import os
import socket
from typing import Any

import uvicorn

from steelyard.core.errors import InputError


def listen(host: str, port: int | None, usual: int = 0) -> socket.socket:
    """Without a `port`, the usual one, or any if that is taken."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, usual if port is None else port), family=family, backlog=1024
        )
    except OSError as error:
        if port is None:
            return listen(host, 0)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"Port {port} of {host} cannot be used: {cause}. Give another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_on(listener: socket.socket, app: Any, **more: Any) -> None:
    settings: dict[str, Any] = {
        "log_level": "warning",
        "server_header": False,
        "timeout_graceful_shutdown": 2,
    }
    uvicorn.Server(uvicorn.Config(app, ws="none", **settings | more)).run([listener])
