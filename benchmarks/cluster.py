"""Times a team's server with two Dask workers, beside the local run and plain Dask."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import psutil
from measuring import DATA, STEELYARD, WORKERS, print_machine, print_table, timed

TRIVIAL = Path(__file__).with_name("trivial") / "on_steelyard.py"
FILES = {
    "chat-humaneval.sanitized": "HumanEvalPlus",
    "starcoder2-humaneval": "HumanEvalPlus",
    "qwen25coder7b-humaneval-n10.sanitized": "HumanEvalPlus",
    "qwen25coder7b-mbpp-n10.sanitized": "MbppPlus",
}
ITEMS, DASK_ITEMS, CLIENTS = 20_000, 3_000, 50


@contextmanager
def team(folder, database):
    """Yields the login file, and the server's process."""
    with ExitStack() as stack:

        def start(name, *arguments):
            environment = {**os.environ, "STEELYARD_HOME": str(folder / name)}
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            process = psutil.Popen([STEELYARD, *arguments], env=environment, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        def wait_for(name, text):
            while text not in (folder / f"{name}.log").read_text():
                time.sleep(0.1)

        server = start(
            "server", "serve", "--port=0", *([f"--database={database}"] if database else [])
        )
        wait_for("server", "scheduler started")
        config = folder / "server/server/client.json"
        for name in (f"worker{n}" for n in range(WORKERS)):
            start(name, "worker", f"--config={config}", "--slots=1", f"--name={name}")
            wait_for(name, "is in the pool")
        yield config, server


def judging(folder, config, rounds):
    rows, ratios = [], []
    for name, dataset in FILES.items():
        command = [
            *(STEELYARD, "code", "evaluate", f"--dataset={DATA}/evalplus/{dataset}.jsonl.gz"),
            *(f"--samples={DATA}/samples/{name}.jsonl.gz", f"--output-file={folder}/results.json"),
            "--i-just-wanna-run",
        ]
        places = [f"--parallel={WORKERS}"], [f"--config={config}"]
        # The first round works out the expected outputs. In the second they are passed on.
        times = [[timed([*command, *place]).wall_s for place in places] for _ in range(2 + rounds)]
        here, there = map(statistics.median, zip(*times[2:], strict=True))
        ratios.append(there / here)
        rows.append(
            [
                name,
                f"{here:.2f}",
                f"{there:.2f}",
                f"{there / here:.2f}",
                *(f"{s:.1f}" for s in (*times[0], *times[1])),
            ]
        )
    rows.append(["geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}", *[""] * 4])
    early = [f"{run}, {place}" for run in ("First", "Second") for place in ("local", "server")]
    print_table(["Samples", "Local, s", "Server, s", "Ratio", *early], rows)


def first_letter(text):
    return text[:1].lower()


def plain_dask():
    """Items a second, with a task for each, no TLS and nothing stored."""
    from distributed import Client, LocalCluster

    quiet = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, **quiet) as cluster,
        Client(cluster) as client,
    ):
        client.submit(first_letter, "warm").result()
        start = time.perf_counter()
        client.gather(client.map(first_letter, [f"Word {n}" for n in range(DASK_ITEMS)]))
        return DASK_ITEMS / (time.perf_counter() - start)


def trivial(config, items):
    command = [STEELYARD, "run", f"{TRIVIAL}:benchmark", f"--candidate={TRIVIAL}:first"]
    return timed([*command, f"--config={config}"], {"ITEMS": str(items)}).wall_s


def cpu_s(server):
    return [sum(each.cpu_times()[:2]) for each in (server, *server.children())]


def flowing(config, server):
    rows, dask = (
        [["one Dask task for each", DASK_ITEMS, f"{(rate := plain_dask()):,.0f}", "", "", ""]],
        rate,
    )
    for items in ITEMS, 10 * ITEMS:
        before = cpu_s(server)
        rate = items / trivial(config, items)
        spent = (f"{1e6 * (b - a) / items:.0f}" for a, b in zip(before, cpu_s(server), strict=True))
        rows.append(["the whole command", items, f"{rate:,.0f}", f"{rate / dask:.1f}", *spent])
    print_table(
        ["Trivial items", "Items", "A second", "Ratio", "Server, µs each", "Scheduler, µs each"],
        rows,
    )


def task_costs(folder, config, server):
    """Trials that outlast a task's time slice get a task each."""
    source = TRIVIAL.read_text().replace(
        "    return Letter(label=word",
        "    __import__('time').sleep(0.3)\n    return Letter(label=word",
        1,
    )
    (slow := folder / "slow.py").write_text(source)
    resting = cpu_s(server)
    time.sleep(5)
    before = cpu_s(server)
    idle = [(b - a) / 5 for a, b in zip(resting, before, strict=True)]
    command = [
        STEELYARD,
        "run",
        f"{slow}:benchmark",
        f"--candidate={slow}:first",
        f"--config={config}",
    ]
    wall_s = timed(command, {"ITEMS": "200"}).wall_s
    costs = zip(("server", "scheduler"), before, cpu_s(server), idle, strict=True)
    rows = [
        [name, f"{100 * rest:.1f}", f"{1e3 * (b - a - rest * wall_s) / 200:.1f}"]
        for name, a, b, rest in costs
    ]
    print_table(["Process", "Idle, % of a core", "CPU for each task, ms"], rows)


def crowd(config):
    """Each client submits an evaluation with the real command, while reading over HTTP."""
    login = json.loads(config.read_text())
    environment = {**os.environ, "ITEMS": "100"}
    command = [STEELYARD, "run", f"{TRIVIAL}:benchmark", f"--candidate={TRIVIAL}:first", "--json"]

    def client(_):
        done = subprocess.run(
            [*command, f"--config={config}"], env=environment, capture_output=True
        )
        if done.returncode or b"Waiting for it" in done.stderr:
            return [done.stderr], []
        result, errors, times = json.loads(done.stdout), [], []
        errors += [result] * (result["summary"]["metrics"] != {"rate": 1})
        paths = [
            "/api/datasets",
            f"/api/evaluations/status?evaluation={result['evaluation']}",
            f"/evaluation?id={result['evaluation']}",
        ]
        with httpx2.Client(
            base_url=login["url"],
            headers={"Authorization": f"Bearer {login['token']}"},
            timeout=120,
            verify=False,
        ) as http:
            together.wait()
            for path in paths * 10:
                response = http.get(path)
                errors += [response.text] * (response.status_code != 200)
                times.append(response.elapsed.total_seconds())
        return errors, times

    together, start = threading.Barrier(CLIENTS, timeout=300), time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as threads:
        found = list(threads.map(client, range(CLIENTS)))
    times = sorted(each for _, some in found for each in some)
    errors = [each for some, _ in found for each in some]
    percentiles = (f"{1e3 * times[math.ceil(share * len(times)) - 1]:.0f}" for share in (0.5, 0.99))
    row = [CLIENTS, len(times), len(errors), *percentiles, f"{time.perf_counter() - start:.0f}"]
    print_table(["Clients", "Reads", "Errors", "Median, ms", "p99, ms", "In all, s"], [row])
    if errors:
        sys.exit(str(errors[0]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--database", help="an empty PostgreSQL database, in place of SQLite")
    parser.add_argument("--only", choices=["judging", "flowing", "crowd"])
    given = parser.parse_args()
    print_machine()
    with (
        tempfile.TemporaryDirectory() as name,
        team(folder := Path(name), given.database) as (config, server),
    ):
        os.environ["STEELYARD_HOME"] = str(folder / "client")
        if given.only in (None, "judging"):
            judging(folder, config, given.rounds)
        if given.only in (None, "flowing"):
            flowing(config, server)
            task_costs(folder, config, server)
        if given.only in (None, "crowd"):
            crowd(config)


if __name__ == "__main__":
    main()
