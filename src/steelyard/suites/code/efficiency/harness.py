"""Runs in a measured program's process, which finds the heavy input loaded already.

A meter counts a whole process. So a program is run up to each `Stage` in turn, and the differences
between those counts give the cost of its load, of its call and of handing its answer over.
"""

import builtins
import marshal
import mmap
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from time import process_time
from types import ModuleType
from typing import Any

from msgpack import ExtType

from steelyard.suites.code import harness
from steelyard.suites.code.harness import LOADED, PART_LENGTH, TIMES, VIEWS
from steelyard.suites.code.values import encode

# Our own copy, whatever a sample does to the real ones.
globals()["__builtins__"] = dict(vars(builtins))

AFTER_LOAD, AFTER_CALL, AFTER_ANSWER, AFTER_COSTS = range(4)
"""Where a run ends."""
MOST_IMPORTS = 1000

_WARM_UP = """\
from typing import Dict, List, Optional, Tuple
import collections, heapq, math, re
def work(xs: List[int], text: str, y: Optional[Tuple[int, int]] = None) -> Dict[str, float]:
    words = sorted(text.lower().split(), key=len) + re.findall(r"[a-c]+", text)
    seen = {x % 7 for x in xs} | set(collections.Counter(xs)) | set(heapq.nsmallest(2, xs))
    total = sum(math.sqrt(x * i) for i, x in enumerate(reversed(xs)) if x in seen)
    return {" ".join(words)[::-1].replace("a", str(max(xs))): (total, [abs(min(xs))] * 5000)}
"""

_arguments: tuple[Any, ...] = ()
_leave = os._exit


def warm_up() -> None:
    """Each child would otherwise wait for the simulator to translate these parts of Python."""
    from hashlib import sha256

    module: dict[str, Any] = {}
    exec(_WARM_UP, module)
    sha256(encode(module["work"](list(range(50)), "A few words, back and forth"))).digest()


def prepare(memory: int) -> None:
    """The file holds the names of the modules to import, then the packed input."""
    global _arguments
    with mmap.mmap(memory, 0) as shared, memoryview(shared) as data:
        os.close(memory)
        for name in marshal.loads(data[PART_LENGTH.size :]):
            with suppress(BaseException):
                harness.import_early(name)
        start = PART_LENGTH.size + PART_LENGTH.unpack_from(data)[0]
        (_arguments,) = next(harness.unpacked_inputs(data[start:], 0))


def read_job(memory: int, channel: int) -> Callable[[], None]:
    shared = mmap.mmap(memory, 0)
    os.close(memory)
    return _OneCall(shared, channel).run


class _OneCall(harness.Calls):
    def read(self) -> None:
        self.imports = ()
        self.program, source, self.entry_point, self.view, self.end = marshal.loads(self.job)
        if source is not None:
            with open(harness.FILENAME, "wb") as file:
                file.write(source.encode(errors="surrogatepass"))

    def run(self) -> None:
        end, arguments = self.end, _arguments
        before = {*sys.modules, "solution"} if end == AFTER_COSTS else set()
        module = sys.modules["solution"] = ModuleType("solution")
        module.__file__ = harness.FILENAME
        try:
            function = self.load(module)
            self.put(LOADED)
            start_s = process_time()
            if end == AFTER_LOAD:
                _leave(0)
            value = function(*arguments)
            if self.view == "set" and hasattr(type(value), "__next__"):
                value = list(value)  # an iterator has yet to do its work
            if end == AFTER_CALL:
                _leave(0)
            costs = [process_time() - start_s, resource.getrusage(0).ru_maxrss << 10]
            self.put_results(VIEWS[self.view] if self.view else lambda same: same, iter([[value]]))
            if end == AFTER_COSTS:
                new = [name for name in sys.modules if name not in before]
                self.put(encode(ExtType(TIMES, encode([*costs, new[:MOST_IMPORTS]]))))
        except BaseException as error:
            self.report(error)
            _leave(1)
        _leave(0)  # freeing the answer is no part of any count
