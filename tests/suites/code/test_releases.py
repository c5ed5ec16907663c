import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support.commands import shared, write_rows
from support.tasks import task

from steelyard.core.errors import InputError, PlatformError
from steelyard.store.home import Home
from steelyard.suites.code.sanitizing import SanitizeRequest, sanitize_samples
from steelyard.suites.code.tasks import DatasetChoice, open_tasks

HUMANEVAL = "/evalplus/humanevalplus_release/releases/download/v0.1.10/"
MBPP = "/evalplus/mbppplus_release/releases/download/"


@pytest.fixture
def host(home, monkeypatch):
    class Releases(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200 if self.path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Releases) as server:
        server.files, server.requests = {}, 0
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("STEELYARD_RELEASE_HOST", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def made_up(body):
    return gzip.compress(json.dumps(task("Mbpp/1", body)).encode())


@pytest.mark.parametrize(
    ("choice", "path", "tasks"),
    [
        (DatasetChoice("humaneval"), HUMANEVAL + "HumanEvalPlus", 164),
        (DatasetChoice("HumanEval+", mini=True), HUMANEVAL + "HumanEvalPlus-Mini", 164),
        (DatasetChoice("humaneval", noextreme=True), HUMANEVAL + "HumanEvalPlus-NoExtreme", 164),
        (DatasetChoice("mbpp", version="0.2.0"), MBPP + "v0.2.0/MbppPlus", 378),
        (DatasetChoice("mbpp", noextreme=True), MBPP + "v0.2.0/MbppPlus-NoExtreme", 378),
    ],
)
def test_a_release_is_downloaded_once(host, choice, path, tasks):
    name = path.rpartition("/")[2]
    host.files[f"{path}.jsonl.gz"] = shared(f"data/evalplus/{name}.jsonl.gz").read_bytes()
    for _ in range(2):
        found = open_tasks(choice, Home())
        assert len(found.tasks) == tasks
        assert found.release.startswith(f"{name}-v0")
    assert host.requests == 1


@pytest.mark.parametrize(
    "content", [made_up("return 1"), b"<html>Sign in</html>"], ids=["gz", "page"]
)
def test_a_download_with_another_checksum_is_not_kept(host, home, content):
    host.files[MBPP + "v0.2.0/MbppPlus.jsonl.gz"] = content
    with pytest.raises(PlatformError, match="published checksum"):
        open_tasks(DatasetChoice("mbpp"), Home())
    assert list((home / "downloads").iterdir()) == []


def test_an_unknown_version_is_pinned_by_its_first_download(host, home):
    choice, path = DatasetChoice("mbpp", version="v0.2.1"), MBPP + "v0.2.1/MbppPlus.jsonl.gz"
    host.files[path] = made_up("return 1")
    assert len(open_tasks(choice, Home()).tasks) == 1
    (home / "downloads" / "MbppPlus-v0.2.1.jsonl.gz").write_bytes(b"damaged")
    host.files[path] = made_up("return 2")
    with pytest.raises(PlatformError, match="published checksum"):
        open_tasks(choice, Home())


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (DatasetChoice("mbpp", version="v9"), "Check --version"),
        (DatasetChoice("mbpp", version="../x"), "must look like v0.2.0"),
        (DatasetChoice("mbpp", mini=True), "no Mini variant"),
        (DatasetChoice("humaneval", mini=True, noextreme=True), "Give one of them"),
        (DatasetChoice("humaneva"), "not humaneval, mbpp or a file"),
    ],
)
def test_a_choice_that_does_not_exist_is_refused(host, choice, message):
    with pytest.raises(InputError, match=message):
        open_tasks(choice, Home())


def test_no_connection_names_the_way_to_a_local_copy(home):
    with pytest.raises(PlatformError, match="set HUMANEVAL_OVERRIDE_PATH"):
        open_tasks(DatasetChoice("humaneval"), Home())


def test_an_override_that_is_not_the_variant_asked_for_is_called_out(home, tmp_path, monkeypatch):
    (path := tmp_path / "mine.jsonl.gz").write_bytes(made_up("return 1"))
    monkeypatch.setenv("MBPP_OVERRIDE_PATH", str(path))
    assert open_tasks(DatasetChoice("mbpp"), Home()).note is None
    assert (
        "in place of MbppPlus-NoExtreme"
        in open_tasks(DatasetChoice("mbpp", False, True), Home()).note
    )


def test_sanitizing_asks_for_the_version_of_mbpp_that_was_named(tmp_path, monkeypatch):
    monkeypatch.setenv("MBPP_OVERRIDE_PATH", str(write_rows(tmp_path / "t", [task("Mbpp/2")])))
    samples = write_rows(tmp_path / "s.jsonl", [{"task_id": "Mbpp/2", "solution": ""}])
    report = sanitize_samples(SanitizeRequest(samples=samples, mbpp_version="v0.2.1"), Home())
    assert "v0.2.1" in report.warnings[0]
