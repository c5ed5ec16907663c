"""The functions that Dask calls on a worker. Each takes and returns bytes."""

import asyncio
import os
import threading
from typing import TYPE_CHECKING, Any

from distributed import get_worker
from msgspec import msgpack

from steelyard.cluster.messages import Delivery, Inquiry, Order, Outcome
from steelyard.engine.worker import fault_of

if TYPE_CHECKING:
    from steelyard.cluster.host import Host

_ATTRIBUTE = "steelyard_host"
_lock = threading.Lock()


def host_of(worker: Any, *own: Any) -> "Host":
    """A plain Dask worker gets one when it is first needed."""
    from steelyard.cluster.host import Host  # the scheduler imports this module too

    with _lock:
        if not hasattr(worker, _ATTRIBUTE):
            visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
            devices = list(filter(None, visible)) if "GPU" in worker.state.total_resources else []
            setattr(worker, _ATTRIBUTE, Host(worker, *own or (None, devices)))
        host: Host = getattr(worker, _ATTRIBUTE)
        return host


def run_order(order: bytes) -> bytes:
    worker = get_worker()
    key = worker.get_current_task()

    def is_wanted() -> bool:
        # Dask cannot stop a task, but it marks one that nobody waits for any more.
        return getattr(worker.state.tasks.get(key), "state", None) == "executing"

    try:
        return msgpack.encode(host_of(worker).run(msgpack.decode(order, type=Order), is_wanted))
    except Exception as error:  # or Dask would send it as a pickle
        return msgpack.encode(Outcome(fault=fault_of(error)))


async def survey(inquiry: bytes, dask_worker: Any) -> bytes:
    asked = msgpack.decode(inquiry, type=Inquiry)
    return msgpack.encode(await asyncio.to_thread(lambda: host_of(dask_worker).survey(asked)))


async def deliver(delivery: bytes, dask_worker: Any) -> None:
    given = msgpack.decode(delivery, type=Delivery)
    await asyncio.to_thread(host_of(dask_worker).deliveries.take, given)


async def output(digest: str, offset: int, dask_worker: Any) -> bytes:
    return await asyncio.to_thread(host_of(dask_worker).output, digest, offset)


def end(run: str, dask_worker: Any) -> None:
    threading.Thread(target=lambda: host_of(dask_worker).end(run), daemon=True).start()
