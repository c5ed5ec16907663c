"""Real servers, workers and PostgreSQL, each in a process of its own, on loopback."""

import glob
import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import psutil
import pytest
from support.commands import STEELYARD, read_each, still_running, wait_until

from steelyard.server.listening import reserved

_ports = ExitStack()


def own_port():
    """The kernel gives it to nobody else in these tests, but a server may ask for it."""
    return _ports.enter_context(reserved("127.0.0.1", 0))


class Service:
    """A command that runs until it is killed. Its output is in `out`, and its errors in `log`."""

    def __init__(self, folder, *arguments, before=(), **environment):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.out, self.log = folder, folder / "out", folder / "log"
        self._command = [*before, *STEELYARD, *map(str, arguments)]
        self._environment = {**os.environ, "STEELYARD_HOME": str(folder), **environment}
        self.start()

    def start(self):
        with self.out.open("w") as out, self.log.open("w") as log:
            self.process = psutil.Popen(
                self._command,
                env=self._environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=log,
            )

    def wait_for(self, text):
        def said():
            assert self.process.poll() is None, self.log.read_text()
            return text in self.out.read_text() + self.log.read_text()

        wait_until(said, 60)
        return self

    def events(self, **fields):
        """The whole lines of a server's log that have these fields."""
        lines = self.log.read_bytes().split(b"\n")[:-1]
        events = (json.loads(line) for line in lines if line.startswith(b"{"))
        return [each for each in events if fields.items() <= each.items()]

    def node(self):
        """Its Dask scheduler or worker."""

        def nodes():
            commands = read_each(self.process.children(), psutil.Process.cmdline)
            return [each for each in commands if "steelyard.cluster.nodes" in commands[each]]

        return wait_until(nodes)[0]

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            family = self.process.children(recursive=True)
            self.process.kill()
            self.process.wait()
            wait_until(lambda: not still_running(family))


class Team(ExitStack):
    """No two of its parts share a store."""

    def __init__(self, folder, *flags):
        super().__init__()
        self.folder, self.url = folder, f"http://127.0.0.1:{(port := own_port())}"
        self.server = self.service("server", "serve", f"--port={port}", *flags)
        self.config = self.server.folder / "server/client.json"
        try:
            self.server.wait_for("Serving")
        except BaseException:
            self.close()
            raise
        self.http = self.enter_context(self.client(json.loads(self.config.read_text())["token"]))

    def service(self, name, *arguments, **options):
        self.callback((service := Service(self.folder / name, *arguments, **options)).kill)
        return service

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=60, verify=False)

    def token(self, name, role, **more):
        made = self.http.post("/api/tokens", json={"name": name, "grants": role, **more})
        return made.raise_for_status().json()

    def worker(self, name, *flags, **environment):
        login = self.folder / f"{name}.json"
        login.write_text(json.dumps({"url": self.url, "token": self.token(name, "worker")}))
        return self.service(
            name, "worker", f"--config={login}", f"--name={name}", *flags, **environment
        )

    def cancel_all(self):
        """So that what one test leaves running holds up no other."""
        for benchmark in self.http.get("/api/benchmarks").raise_for_status().json():
            for each in benchmark["evaluations"]:
                if each["state"] == "running":
                    self.http.post("/api/evaluations/cancel", json={"evaluation": each["id"]})

    def progress(self, evaluation):
        with suppress(httpx2.TransportError):
            found = self.http.get("/api/evaluations/progress", params={"evaluation": evaluation})
            return found.json() if found.is_success else {}
        return {}


class Postgres:
    def __init__(self, folder):
        found = shutil.which("initdb") or max(
            glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None
        )
        if found is None:
            pytest.skip("PostgreSQL must be installed")
        self._programs, self._folder, self._port = Path(found).resolve().parent, folder, own_port()
        self._as = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which it refuses to run as
            shutil.chown(folder, "nobody")
            self._as["user"] = "nobody"
        creating = ["--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "data"]
        subprocess.run([self._programs / "initdb", *creating], check=True, **self._as)
        self.start()

    def start(self):
        listening = ["-h", "127.0.0.1", "-p", str(self._port), "-k", ""]
        self._process = psutil.Popen(
            [self._programs / "postgres", "-D", "data", *listening], **self._as
        )
        ready = [self._programs / "pg_isready", *listening[:4]]
        wait_until(lambda: subprocess.call(ready, **self._as) == 0, 60)

    def database(self, name):
        where = ["-h", "127.0.0.1", "-p", str(self._port), "-U", "test"]
        subprocess.run([self._programs / "createdb", *where, name], check=True, **self._as)
        return f"postgresql://test@127.0.0.1:{self._port}/{name}"

    def kill(self):
        # One that it forked after the listing would live on, and keep it from starting again.
        self._process.suspend()
        wait_until(lambda: self._process.status() == psutil.STATUS_STOPPED)
        family = [self._process, *self._process.children(recursive=True)]
        read_each(family, psutil.Process.kill)
        self._process.wait()
        wait_until(lambda: not still_running(family))

    def stop(self):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        try:
            yield server
        finally:
            server.stop()
