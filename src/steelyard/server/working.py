"""`steelyard worker`: joins a pool, and joins again whenever it or the scheduler has gone."""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import count
from urllib.parse import urlsplit

from msgspec import Struct

from steelyard.cluster.certificates import Credentials
from steelyard.cluster.nodes import WorkerRole
from steelyard.cluster.supervising import Node, keep_running
from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError, Outage
from steelyard.core.versions import check_name
from steelyard.core.wording import counted
from steelyard.process.machine import usable_cores
from steelyard.server.calls import Admission, Join, WhoAmI
from steelyard.server.client import Client
from steelyard.server.login import in_url
from steelyard.store.home import Home
from steelyard.store.locks import locked

_CHECK_TOKEN_S = 15.0
_RENEW_CERTIFICATE_S = 25 * 24 * 3600

Entrance = Callable[[], tuple[str, Credentials | None]]
"""Gives the scheduler's address, and the way in."""


class Post(Struct, frozen=True, kw_only=True):
    pool: str = "cpu"
    slots: int | None = None
    devices: list[str] | None = None
    name: str | None = None
    host: str | None = None
    port: int = 0


def entrance_of(admission: Admission, server_url: str) -> tuple[str, Credentials]:
    host = admission.host or urlsplit(server_url).hostname or ""
    return f"tls://{in_url(host)}:{admission.port}", admission.credentials


def work_for(client: Client, post: Post, say: Callable[[str], None]) -> None:
    """It ends if its token does."""

    def check_token() -> None:
        with suppress(Outage):
            client.ask(WhoAmI())

    with suppress(Outage):
        if (token := client.ask(WhoAmI())[0]).role == "administer":
            say(
                f"Programs run as this user, and can read the token {token.name} from its file. On "
                "a shared worker, use one from `steelyard token create NAME --role worker`."
            )
    work(lambda: entrance_of(client.ask(Join()), client.url), post, say, check_token)


def work(
    entrance: Entrance,
    post: Post,
    say: Callable[[str], None],
    check: Callable[[], None] = lambda: None,
) -> None:
    """For ever."""
    check_name("pool", post.pool)
    devices = _devices(post, say)
    slots = post.slots or len(devices) or (1 if _is_for_gpus(post) else usable_cores())
    if devices and slots > len(devices):
        raise InputError(
            f"--slots is {slots}, but each needs a device and there are {len(devices)}."
        )

    def start() -> Node:
        return Node(WorkerRole(*entrance(), name, post.pool, slots, devices, post.host, post.port))

    def attend(node: Node) -> None:
        say(f"The worker {name} is in the pool {post.pool}, with {counted(slots, 'slot')}.")
        renew_at = time.monotonic() + _RENEW_CERTIFICATE_S
        while not node.has_ended(_CHECK_TOKEN_S) and time.monotonic() < renew_at:
            check()

    with ExitStack() as held:
        name = post.name or _free_name(post.pool, held)
        check_name("worker", name)
        keep_running(
            start, attend, lambda cause: say(f"It cannot join yet, and keeps trying: {cause}")
        )


def _free_name(pool: str, held: ExitStack) -> str:
    """A worker that is started again gets the name that it had."""
    names = (f"{socket.gethostname()}-{pool}-{number}" for number in count(1))
    locks = Home().locks
    return next(n for n in names if held.enter_context(locked(locks / digest_json(n), wait=False)))


def _is_for_gpus(post: Post) -> bool:
    return post.pool.lower().startswith("gpu")


def _devices(post: Post, say: Callable[[str], None]) -> list[str]:
    if post.devices is not None or not _is_for_gpus(post):
        return post.devices or []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        with suppress(OSError, subprocess.SubprocessError):
            query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
            visible = subprocess.check_output(query, text=True, timeout=60)
    if not (
        devices := [each for each in (visible or "").replace(",", " ").split() if each != "-1"]
    ):
        say(f"No GPU was found, so the programs of the pool {post.pool} will have none.")
    return devices
