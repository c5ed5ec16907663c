"""What a server's calls are served from."""

from collections.abc import Callable
from typing import NamedTuple

from steelyard.cluster.crew import DaskStore
from steelyard.server.calls import Admission
from steelyard.server.runner import Runner


class Desk(NamedTuple):
    database: DaskStore
    runner: Runner
    admission: Callable[[], Admission]
