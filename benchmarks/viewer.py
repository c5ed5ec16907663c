"""Times each page of the viewer on a small store and on a large one, and a large static report."""

import argparse
import http.client
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from measuring import STEELYARD, print_machine, print_table, timed
from msgspec.structs import replace
from sqlalchemy import insert, literal, select

from steelyard.store import evaluations, schema
from steelyard.store.database import Database
from steelyard.store.home import Home

TRIVIAL = Path(__file__).with_name("trivial") / "on_steelyard.py"
SMALL, LARGE, EVALUATIONS, VIEWS = 100, 200_000, 1000, 21


def run(home, items, candidate):
    command = [STEELYARD, "run", f"{TRIVIAL}:benchmark", f"--candidate={TRIVIAL}:{candidate}"]
    timed(command, {"ITEMS": str(items), "STEELYARD_HOME": str(home)})
    with Database(Home(home)) as database, database.reading() as connection:
        return evaluations.newest(connection, 1)[0]


def copy(home, stored, count):
    """Running them all would take a quarter of an hour, and leave the same rows."""
    with Database(Home(home)) as database, database.writing() as connection:
        for number in range(count):
            original = stored[number % len(stored)]
            evaluation = original.evaluation
            candidate = replace(evaluation.candidate, name="copy", number=number + 1)
            evaluation = replace(evaluation, id=str(uuid.uuid4()), candidate=candidate)
            key = evaluations.add(connection, evaluation, original.plan, None).key
            summary = connection.scalar(
                select(schema.evaluations.c.summary).filter_by(key=original.key)
            )
            evaluations.complete(connection, key, summary, evaluation.runtime, original.item_table)
            for table in schema.answers, schema.scores:
                rows = select(literal(key), *list(table.c)[1:]).where(
                    table.c.evaluation == original.key
                )
                connection.execute(insert(table).from_select(list(table.c), rows))


def pages(old, new, size):
    old, new, last = old.evaluation, new.evaluation, size - 1
    return {
        "benchmarks": "/",
        "evaluations": "/evaluations",
        "leaderboard": f"/leaderboard?benchmark={new.benchmark}",
        "leaderboard of the copies": "/leaderboard?benchmark=trivial@1",
        "history of the copies": "/history?benchmark=trivial@1&candidate=@",
        "evaluation": f"/evaluation?id={new.id}",
        "its last page": f"/evaluation?id={new.id}&page=99999",
        "sorted": f"/evaluation?id={new.id}&sort=correct",
        "filtered": f"/evaluation?id={new.id}&outcome=answered",
        "searched": f"/evaluation?id={new.id}&text=word+7",
        "item": f"/item?id={new.id}&position={last}",
        "comparison": f"/comparison?old={old.id}&new={new.id}",
        "two outputs": f"/item-pair?old={old.id}&new={new.id}&position=77",
    }


@contextmanager
def viewer(home):
    environment = {**os.environ, "STEELYARD_HOME": str(home)}
    command = [STEELYARD, "view", "--port=0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        connection = http.client.HTTPConnection(
            re.search(r"//([\d.:]+)", process.stdout.readline())[1]
        )

        def milliseconds(path):
            """Until the page is whole."""
            start = time.perf_counter()
            while True:
                connection.request("GET", path)
                response = connection.getresponse()
                page = response.read()
                assert response.status == 200, page
                if b"data-live" not in page:
                    return 1000 * (time.perf_counter() - start)
                time.sleep(0.05)

        try:
            yield milliseconds
        finally:
            process.terminate()


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small"), Path(folder, "large")
        few = [run(small, SMALL, name) for name in ("first", "worse")]
        copy(small, few, 8)
        copy(large, [run(large, SMALL, name) for name in ("first", "worse")], EVALUATIONS - 4)
        many = [run(large, LARGE, name) for name in ("first", "worse")]
        rows = []
        with viewer(small) as on_small, viewer(large) as on_large:
            for (name, here), there in zip(
                pages(*few, SMALL).items(), pages(*many, LARGE).values(), strict=True
            ):
                firsts, *views = ((on_small(here), on_large(there)) for _ in range(VIEWS + 1))
                medians = list(map(statistics.median, zip(*views, strict=True)))
                rows.append(
                    [
                        name,
                        *(f"{each:.1f}" for each in medians),
                        f"{medians[1] / medians[0]:.1f}",
                        *(f"{each:.0f}" for each in firsts),
                    ]
                )
        print_table(
            ["Page", "Small, ms", "Large, ms", "Ratio", "First view, small", "First view, large"],
            rows,
        )
        rows = []
        for suffix in "md", "csv", "json", "html":
            path = Path(folder, f"report.{suffix}")
            ids = (each.evaluation.id for each in many)
            timing = timed(
                [STEELYARD, "report", *ids, f"--output={path}"], {"STEELYARD_HOME": str(large)}
            )
            rows.append([suffix, f"{timing.wall_s:.1f}", f"{path.stat().st_size / 1e3:,.0f}"])
        print_table([f"A report on two evaluations of {LARGE:,} trials", "Seconds", "kB"], rows)


if __name__ == "__main__":
    sys.exit(main())
