"""Keeps the machine's other users out of the viewer, which has no login.

Loopback is open to every user, though the store's folder is not. Linux says who owns a socket: see
sock_diag(7). Reading /proc/net/tcp instead would take longer than a page does.
"""

import os
import socket
import struct
import sys
from contextlib import suppress

from starlette.types import ASGIApp, Receive, Scope, Send

from steelyard.server.viewer import problem_page

_NETLINK_SOCK_DIAG, _BY_FAMILY, _REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_TYPE_AT, _UID_AT = 4, 80


class OwnerOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        is_checked = scope["type"] == "http" and sys.platform == "linux"
        if is_checked and _owner(scope["client"], scope["server"]) not in (None, 0, os.getuid()):
            app = problem_page("This viewer belongs to another user of this machine.", 403)
        await app(scope, receive, send)


def _owner(client: tuple[str, int], server: tuple[str, int]) -> int | None:
    """None if the client has gone, or the kernel does not say."""
    hosts = socket.inet_aton(client[0]), socket.inet_aton(server[0])
    query = (
        struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, _ANY)
        + struct.pack("!HH16s16s", client[1], server[1], *hosts)
        + struct.pack("=III", 0, _ANY, _ANY)
    )
    with (
        suppress(OSError),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(struct.pack("=IHHII", 16 + len(query), _BY_FAMILY, _REQUEST, 0, 0) + query)
        reply = kernel.recv(8192)
        if struct.unpack_from("=H", reply, _TYPE_AT) == (_BY_FAMILY,):
            return int(struct.unpack_from("=I", reply, _UID_AT)[0])
    return None
