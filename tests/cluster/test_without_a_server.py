"""A plain Dask cluster, the local stack, and hosts in network namespaces of their own."""

import json
import os
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from support.commands import (
    ROOT,
    STEELYARD,
    read_each,
    steelyard,
    steelyard_json,
    still_running,
    wait_until,
    write_rows,
)
from support.programs import needs
from support.tasks import needs_linux, program, task
from support.team import Service, own_port

from steelyard.cluster import certificates
from steelyard.store import evaluations
from steelyard.store.database import Database
from steelyard.store.home import Home

pytestmark = needs_linux

EXAMPLE = ROOT / "examples/numbers/doubling.py"
RUN = "run", f"{EXAMPLE}:benchmark", f"--candidate={EXAMPLE}:by_ratio"
EXPECTED = {"rmse": 5, "failed_items": 1}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The flags that name a plain Dask cluster, and a folder of its worker's packages."""
    folder = tmp_path_factory.mktemp("dask")
    steelyard("certificates", keys := folder / "certificates")
    (packages := folder / "site-packages").mkdir()
    address = f"tls://127.0.0.1:{(port := own_port())}"

    def dask(party, *arguments):
        tls = f"--tls-ca-file={keys}/ca.pem", f"--tls-cert={keys}/{party}.pem"
        quiet = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
        command = [Path(sys.executable).with_name("dask"), party, *arguments, *tls, *quiet]
        own = {"STEELYARD_HOME": str(folder / party), "PYTHONPATH": str(packages)}
        process = psutil.Popen(command, env=os.environ | own, stderr=subprocess.DEVNULL, cwd=folder)
        stack.callback(process.wait)
        stack.callback(process.kill)

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with ExitStack() as stack:
        dask("scheduler", "--protocol=tls", f"--port={port}")
        dask("worker", address, "--no-nanny", "--nthreads=1")
        wait_until(is_listening, 60)
        yield [f"--scheduler={address}", f"--certificates={keys}"], packages


def test_an_existing_dask_cluster_needs_no_server(cluster, home):
    flags, _ = cluster
    result = steelyard_json(*RUN, *flags)
    assert result["summary"]["metrics"] == EXPECTED
    (trial,) = steelyard_json("benchmark", "evidence", result["evaluation"], "--item=q1")["trials"]
    assert trial["worker"].startswith(socket.gethostname())
    assert Path(trial["artifacts"]["results/error.json"]).read_text() == "0.0"
    assert "mutual TLS" in steelyard(*RUN, flags[0].replace("tls:", "tcp:"), status=2).stderr


def test_a_stopped_run_passes_on_no_verdict_once_the_workers_have_changed(cluster, tmp_path, home):
    flags, packages = cluster
    write_rows(tmp_path / "tasks.jsonl", [task("Late/0")])
    needy = program("return __import__('late_package').double(x)")
    write_rows(tmp_path / "s.jsonl", [{"task_id": "Late/0", "solution": needy}])
    judge = "code", "evaluate", "--dataset=tasks.jsonl", "--samples=s.jsonl", *flags
    assert steelyard_json(*judge, cwd=tmp_path)["pass_at_k"]["plus"] == {"pass@1": 0}
    with Database(Home()) as database, database.writing() as connection:
        (stored,) = evaluations.newest(connection, 1)
        evaluations.set_columns(connection, stored.key, state="cancelled")
    (packages / "late_package.py").write_text("double = (2).__mul__")
    assert steelyard_json(*judge, cwd=tmp_path)["pass_at_k"]["plus"] == {"pass@1": 1}


def test_one_command_starts_a_stack_whose_scheduler_lets_no_stranger_in(tmp_path, home):
    from distributed import Client

    stack = Service(tmp_path, "stack", "--port=0", "--config=client.json")
    try:
        stack.wait_for("Serving")
        assert (
            steelyard_json(*RUN, f"--config={tmp_path}/client.json")["summary"]["metrics"]
            == EXPECTED
        )
        port = wait_until(lambda: stack.events(event="scheduler started"))[0]["port"]
        family = [stack.process, *stack.process.children(recursive=True)]
        sockets = read_each(family, psutil.Process.net_connections).values()
        listening = {c.laddr for own in sockets for c in own if c.status == "LISTEN"}
        assert ("127.0.0.1", port) in listening
        assert {address.ip for address in listening} == {"127.0.0.1"}

        anonymous = ssl.create_default_context()
        anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE
        link = anonymous.wrap_socket(socket.create_connection(("127.0.0.1", port)))
        with link, pytest.raises(ssl.SSLError, match=r"(?i)certificate.required"):
            link.recv(1)
        as_worker = certificates.read(tmp_path / "stack/server/certificates", "worker").security()
        with pytest.raises(OSError, match=r"(?i)closed|timed out"):
            Client(f"tls://127.0.0.1:{port}", security=as_worker, timeout=2)
        stack.process.terminate()
        assert stack.process.wait(60) == 0
        wait_until(lambda: not still_running(family))
    finally:
        stack.kill()


@contextmanager
def two_hosts():
    """Yields the words that run a command on each. They reach only each other."""
    names = [f"steelyard-{os.getpid()}-{n}" for n in (1, 2)]

    def ip(*words):
        subprocess.run(["ip", *words], check=True)

    with ExitStack() as made:
        for name in names:
            ip("netns", "add", name)
            made.callback(ip, "netns", "delete", name)
        ip(
            "link",
            "add",
            "wire",
            "netns",
            names[0],
            "type",
            "veth",
            "peer",
            "wire",
            "netns",
            names[1],
        )
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "wire")
            for link in "lo", "wire":
                ip("-n", name, "link", "set", link, "up")
        yield [["ip", "netns", "exec", name] for name in names]


@needs("ip", "openssl")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make network namespaces")
def test_two_pools_work_across_a_network_with_tls(tmp_path, home, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "192.0.2.1")
    certificate = (
        "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    )
    request = [
        "openssl",
        "req",
        "-x509",
        *certificate.split(),
        "-addext",
        "subjectAltName=IP:192.0.2.1",
    ]
    subprocess.run(request, cwd=tmp_path, check=True, capture_output=True)
    source = EXAMPLE.read_text().replace("def by_ratio", "@program(pool='gpu')\ndef by_ratio")
    (tmp_path / "jobs.py").write_text("from steelyard import program\n" + source)
    with two_hosts() as (first, second), ExitStack() as stack:

        def service(name, host, *arguments):
            stack.callback((started := Service(tmp_path / name, *arguments, before=host)).kill)
            return started

        def on_second(*arguments):
            return subprocess.run(
                [*second, *STEELYARD, *arguments], cwd=tmp_path, capture_output=True, text=True
            )

        tls = f"--tls-cert={tmp_path}/cert", f"--tls-key={tmp_path}/key"
        service("server", first, "serve", "--host=192.0.2.1", "--port=8443", *tls).wait_for(
            "Serving"
        )
        token = json.loads((tmp_path / "server/server/client.json").read_text())["token"]
        login = "login", "https://192.0.2.1:8443", f"--token={token}"
        assert "CERTIFICATE_VERIFY_FAILED" in on_second(*login).stderr
        assert on_second(*login, "--ca=cert").returncode == 0
        for pool, host in ("cpu", first), ("gpu", second):
            service(
                pool,
                host,
                "worker",
                f"--pool={pool}",
                f"--name={pool}",
                "--slots=1",
                f"--config={home}/client.json",
            )
        result = json.loads(
            on_second("run", "jobs.py:benchmark", "--candidate=jobs.py:by_ratio", "--json").stdout
        )
        assert result["summary"]["metrics"] == EXPECTED
        trials = json.loads(
            on_second("benchmark", "evidence", result["evaluation"], "--json").stdout
        )["trials"]
        assert {(each["candidate"]["worker"], each["worker"]) for each in trials} == {
            ("gpu", "cpu")
        }
