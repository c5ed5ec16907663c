"""Takes a port, and serves an application on it."""

import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@contextmanager
def reserved(host: str, port: int) -> Iterator[int]:
    """For a listener in another process. Until that starts, any connection might take its port."""
    with listen(host, port) as free:
        address, family = free.getsockname(), free.family
    with socket.socket(family) as holder:
        if sys.platform == "linux":  # elsewhere this would keep the listener out as well
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(address)
        yield address[1]


def serve_on(
    listener: socket.socket, app: Any, meanwhile: Callable[[], None] | None = None, **more: Any
) -> None:
    """Until it is interrupted, or `meanwhile` returns in a thread of its own."""
    settings: dict[str, Any] = {
        "log_level": "warning",
        "server_header": False,
        "http": "h11",  # it limits the size of a request's head
        "timeout_graceful_shutdown": 2,
    }
    server = uvicorn.Server(uvicorn.Config(app, ws="none", **settings | more))

    def stop_after(work: Callable[[], None]) -> None:
        work()
        server.should_exit = True

    if meanwhile:
        threading.Thread(target=stop_after, args=[meanwhile], daemon=True).start()
    server.run([listener])
