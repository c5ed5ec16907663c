"""The Dask scheduler or worker that a supervised process is. It reads its role from its input."""

import asyncio
import logging
import os
import sys
import tempfile
from typing import Any

from msgspec import Struct, json

from steelyard.cluster.certificates import Credentials
from steelyard.cluster.messages import POOL_RESOURCE
from steelyard.process import lifeline

_SETTINGS = {
    # A run itself finds out which unit is killing workers.
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.work-stealing-interval": "100ms",
    "distributed.scheduler.worker-ttl": "60s",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.low-level-log-length": 10,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.large-graph-warning-threshold": "1GB",
}
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_WORKERS_CALLS = ("register-worker", "heartbeat_worker", "unregister", "identity", "who_has")


class SchedulerRole(Struct, frozen=True, tag=True):
    host: str
    port: int
    credentials: Credentials


class WorkerRole(Struct, frozen=True, tag=True):
    scheduler: str
    credentials: Credentials | None
    """None to take them from Dask's own configuration."""
    name: str
    pool: str
    slots: int
    devices: list[str]
    host: str | None = None
    port: int = 0


async def _schedule(role: SchedulerRole) -> None:
    from distributed import Scheduler

    security = role.credentials.security()
    scheduler = Scheduler(
        host=role.host, port=role.port, protocol="tls", security=security, **_NO_DASHBOARD
    )
    for name, handler in scheduler.handlers.items():
        if name not in _WORKERS_CALLS:
            scheduler.handlers[name] = _closed_to_workers(handler)
    await scheduler
    _say_ready()
    await scheduler.finished()


def _closed_to_workers(handler: Any) -> Any:
    from inspect import signature

    parameters = signature(handler).parameters

    def guarded(comm: Any, serializers: Any = None, **message: Any) -> Any:
        subject = dict(part[0] for part in comm.stream.socket.getpeercert()["subject"])
        if subject["commonName"] == "steelyard-worker":
            comm.abort()
            raise PermissionError("A worker's certificate allows only a worker's calls.")
        if serializers is not None and "serializers" in parameters:
            message["serializers"] = serializers
        return (
            handler(comm, **message) if next(iter(parameters), "") == "comm" else handler(**message)
        )

    return guarded


async def _work(role: WorkerRole) -> None:
    from distributed import Security, Worker
    from distributed.comm import get_local_address_for

    from steelyard.cluster.tasks import host_of

    with tempfile.TemporaryDirectory(prefix="steelyard-") as scratch:
        worker = Worker(
            role.scheduler,
            name=role.name,
            nthreads=role.slots,
            resources={POOL_RESOURCE + role.pool: role.slots},
            security=role.credentials.security()
            if role.credentials
            else Security(require_encryption=True),
            # Without one, Dask would listen on every interface.
            host=role.host
            or get_local_address_for(role.scheduler).rpartition("://")[2].strip("[]"),
            port=role.port,
            protocol="tls",
            memory_limit=0,  # programs have their own
            death_timeout=10,
            local_directory=scratch,
            **_NO_DASHBOARD,
        )
        host_of(worker, role.name, role.devices)
        await worker
        _say_ready()
        await worker.finished()


def _say_ready() -> None:
    print("ready", flush=True)
    os.dup2(2, 1)


def main() -> None:
    role = json.decode(sys.stdin.buffer.readline(), type=SchedulerRole | WorkerRole)
    lifeline.hold(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    import dask.config
    import distributed  # noqa: F401 - it sets up its logging

    dask.config.set(_SETTINGS)
    logging.disable()
    try:
        asyncio.run(_schedule(role) if isinstance(role, SchedulerRole) else _work(role))
    except Exception as error:
        while error.__cause__ and isinstance(error.__cause__, Exception):
            error = error.__cause__
        cause = " ".join(str(error).split()) or "it did not answer in time"
        if "name taken" in cause:  # Dask's words hold the time, so each try would be news
            cause = "another worker has its name. Give another with --name."
        print(cause, flush=True)
    os._exit(0)  # without waiting for its tasks


if __name__ == "__main__":
    main()
