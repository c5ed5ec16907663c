"""The least that judging a file can cost: one bare fork for each sample, and its calls.

There is no sandbox, no comparison and no record. Each sample is told which test it will fail, and
stops there. `prepare` writes the work down; running this file on that does it.
"""

import contextlib
import marshal
import os
import signal
import sys
import time
import typing  # noqa: F401 - most samples import it, and no judge makes them pay for that

MIN_TIME_LIMIT_S = 1


def prepare(tasks, results, target):
    from steelyard.suites.code.arguments import restored

    work = []
    for task in tasks:
        for sample in results["eval"].get(task["task_id"], ()):
            runs = []
            for tests in "base", "plus":
                failure = sample.get(f"{tests}_failure")
                count = failure and failure.get("test", -1) + 1
                inputs = restored(task["task_id"], list(task[f"{tests}_input"])[:count])
                runs.append((inputs, bool(failure) and failure["kind"] == "time"))
            work.append(marshal.dumps((sample["solution"], task["entry_point"], runs)))
    target.write_bytes(marshal.dumps(work))


def _out_of_time(*_):
    raise TimeoutError


def run_sample(packed):
    source, entry_point, runs = marshal.loads(packed)
    for inputs, ends_at_limit in runs:
        with contextlib.suppress(BaseException):
            exec(source, program := {"__name__": "solution"})
            function = program[entry_point]
            for arguments in inputs[:-1]:
                function(*arguments)
            signal.setitimer(signal.ITIMER_PROF, MIN_TIME_LIMIT_S if ends_at_limit else 0)
            function(*inputs[-1])
        signal.setitimer(signal.ITIMER_PROF, 0)


def main(path, workers):
    with open(path, "rb") as file:
        work = marshal.load(file)
    signal.signal(signal.SIGPROF, _out_of_time)
    start = time.perf_counter()
    for number, packed in enumerate(work):
        if number >= workers:
            os.wait()
        if not os.fork():
            run_sample(packed)
            os._exit(0)
    for _ in range(min(workers, len(work))):
        os.wait()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
