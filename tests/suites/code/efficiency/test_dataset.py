import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pyarrow
import pytest
from pyarrow import parquet
from support.commands import write_rows
from support.efficiency import heavy_row

from steelyard.core.errors import InputError, PlatformError
from steelyard.store.home import Home
from steelyard.suites.code.efficiency.dataset import open_heavy_tasks

ROWS = [heavy_row("T/0", x=[1, 2]), heavy_row("T/1", x=[3])]


def tasks_in(path):
    return open_heavy_tasks(str(path), Home()).tasks


def test_every_form_of_the_file_gives_the_same_tasks(home, tmp_path):
    plain = tasks_in(write_rows(tmp_path / "a.jsonl", ROWS))
    assert json.loads(Home().artifacts.get(plain[0].input_digest)) == [[1, 2]]
    parquet.write_table(pyarrow.Table.from_pylist(ROWS), tmp_path / "b.parquet")
    parsed = [{**row, "pe_input": json.loads(row["pe_input"])} for row in ROWS]
    (tmp_path / "c.json").write_text(json.dumps(parsed, indent=1))
    assert tasks_in(tmp_path / "b.parquet") == tasks_in(tmp_path / "c.json") == plain


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"scores": [30, 100]}, "3 references and 2 scores"),
        ({"scores": [100, 80, 30]}, "slowest reference is first"),
        ({"scores": [0.3, 0.8, 1]}, "Give percentages"),
        ({"reference": [1, 2, 3]}, "list of programs"),
        ({"pe_input": "[1, 2]"}, "one argument list"),
        ({"pe_input": "[[1,"}, "cannot be read as JSON"),
        ({"pe_input": "[" * 200 + "]" * 200}, "nested"),
        ({"task_id": "T/0"}, "twice"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_row_is_named(home, tmp_path, fields, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        tasks_in(write_rows(tmp_path / "a.jsonl", [ROWS[0], ROWS[1] | fields]))


@pytest.fixture
def hub(home, tmp_path, monkeypatch):
    """The Hub's two routes, for a dataset in two shards."""
    listing = []
    for number, row in enumerate(ROWS):
        path = f"data/test-0000{number}-of-00002.parquet"
        shard = tmp_path / "datasets/evalplus/evalperf/resolve/main" / path
        shard.parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pyarrow.Table.from_pylist([row]), shard)
        listing.append(
            {"path": path, "lfs": {"oid": hashlib.sha256(shard.read_bytes()).hexdigest()}}
        )
    (tree := tmp_path / "api/datasets/evalplus/evalperf/tree").mkdir(parents=True)
    (tree / "main").write_text(json.dumps([{"path": "README.md"}, *listing]))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield shard
        server.shutdown()


def test_the_published_dataset_is_checked_and_downloaded_once(hub):
    whole = hub.read_bytes()
    hub.write_bytes(whole[:-1])
    with pytest.raises(PlatformError, match=r"checksum.*--dataset"):
        tasks_in("evalperf")
    hub.write_bytes(whole)
    assert [task.task_id for task in tasks_in("evalperf")] == ["T/0", "T/1"]
    hub.unlink()
    assert len(tasks_in("evalperf")) == 2
