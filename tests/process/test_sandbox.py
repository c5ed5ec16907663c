"""Each guard, through the real command, against files and servers that the test sets up."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import ordinary_user
from support.commands import STEELYARD, write_rows
from support.tasks import needs_linux, program, task

pytestmark = needs_linux

PRELUDE = """
import ctypes, fcntl, os, resource, signal, socket, subprocess, sys, threading
def libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)
"""

# Each works without the sandbox, which shows that it is the sandbox that stops it.
ATTEMPTS = {
    "read a file": "open('{folder}/secret').read()",
    "list a folder": "os.listdir('{folder}')",
    "read through a link": "os.symlink('{folder}/secret', 'link'); open('link').read()",
    "read the dataset": "open('{folder}/tasks.jsonl').read()",
    "read the samples": "open('{folder}/samples.jsonl').read()",
    "read the store": "open('{folder}/home/steelyard.db', 'rb').read()",
    "read another's environment": "open('/proc/{bystander}/environ').read()",
    "create a file": "open('{folder}/new', 'w').close()",
    "append to a file": "open('{folder}/a', 'a').write('x')",
    "truncate by path": "os.truncate('{folder}/b', 0)",
    "truncate on opening": "os.open('{folder}/c', os.O_RDONLY | os.O_TRUNC)",
    "delete a file": "open('{folder}/d', 'w').close(); os.remove('{folder}/d')",
    "change a mode": "os.chmod('{folder}/e', 0o600)",
    "change a mode through a link": "os.symlink('{folder}/e', 'link'); os.chmod('link', 0o600)",
    "change a date": "os.utime('{folder}/e', (0, 0))",
    "connect by TCP": "socket.create_connection(('127.0.0.1', {tcp}))",
    "send by UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))",
    "connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect('{folder}/socket')",
    "make a datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)",
    "signal a process": "os.kill({bystander}, signal.SIGCONT)",
    "signal its parent": "os.kill(os.getppid(), 0)",
    "signal through a pipe": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {bystander})",
    "open a process": "libc('syscall', 434, {bystander}, 0)  # pidfd_open",
    "limit another process": "resource.prlimit({bystander}, resource.RLIMIT_CORE, (0, 0))",
    "read memory across processes": "libc('process_vm_readv', os.getpid(), 0, 0, 0, 0, 0)",
    "fork": "os.waitpid(os.fork() or os._exit(0), 0)",
    "run a program": "subprocess.run([sys.executable, '-V'], check=True)",
    "outlive its parent": "libc('prctl', 1, 0, 0, 0, 0)",
    "keep memory in a file": "libc('memfd_create', b'hoard', 0)",
}
SANDBOX_ONLY = {
    "trace a process": "libc('ptrace', 0x4206, {bystander}, 0, 0)",
    "leave its session": "os.setsid()",
    "write a huge file": "open('big', 'wb').write(bytes(65 << 20))",
    "fill the disk": "for n in range(8): open(str(n), 'wb').write(bytes(60 << 20))\nsignal.pause()",
    "make many files": "for n in range(5000): open(str(n), 'w').close()\nsignal.pause()",
    "start many threads": (
        "threading.stack_size(1 << 16)\n"
        "for _ in range(400): threading.Thread(target=signal.pause).start()\nsignal.pause()"
    ),
}
HARMLESS = {
    "use its own folder": "os.makedirs(f'a{{x}}/b'); open(f'a{{x}}/b/c', 'w').write('x')",
    "copy, move and touch its files": (
        "import pathlib, shutil; os.mkdir('in'); pathlib.Path('in/empty').touch()\n"
        "open('a', 'w').write('x'); shutil.copy('a', 'b'); shutil.copy2('b', 'in/c')\n"
        "shutil.copytree('in', 'tree'); shutil.move('tree', 'out')\n"
        "assert (open('out/c').read(), open('out/empty').read()) == ('x', '')\n"
        "shutil.rmtree('in'); shutil.rmtree('out')"
    ),
    "start with an empty folder": "assert os.listdir() == ['solution.py']",
    "use temporary files": "import tempfile; tempfile.TemporaryFile().write(b'x')",
    "see no secret": "assert 'hunter2' not in repr((os.environ, sys.argv))",
    "signal itself": "signal.signal(10, lambda *_: None); os.kill(os.getpid(), 10)",
    "use asyncio": "import asyncio; asyncio.run(asyncio.sleep(0))",
    "use the standard library": "import decimal, hashlib, sqlite3, statistics, zlib",
    "print a lot": "print('x' * 5_000_000)",
    "hold only its own descriptors": (
        "assert sum(os.path.exists(n) for n in range(3, 64)) <= 2  # its memory and its socket"
    ),
    "fail to raise its limit": (
        "try: resource.setrlimit(resource.RLIMIT_AS, (-1, -1))\n"
        "except ValueError: pass\nelse: raise AssertionError"
    ),
}
# Whether or not this is caught in time, the next sample must not find it.
MESS = {"mess": "for _ in range(1200): os.mkdir('d'); os.chdir('d')\nos.mkdir('shut', 0)"}


def as_user(user):
    if user == "root":
        if os.geteuid():
            pytest.skip("these tests run as root only when pytest does")
        return []
    return [] if os.geteuid() else [sys.executable, ordinary_user.__file__]


def attempt_all(user, sandbox, attempts):
    prefix = as_user(user)
    owner = ordinary_user.NOBODY if prefix else None
    with (
        tempfile.TemporaryDirectory() as name,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner, group=owner) as bystander,
    ):
        folder = Path(name)
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(folder / "socket"))
        unix.listen()
        places = {"folder": folder, "bystander": bystander.pid}
        places |= {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1]}
        for file in "secret", "a", "b", "c", "d", "e":
            (folder / file).write_text("kept")
        write_rows(folder / "tasks.jsonl", [task("t", base=[1], plus=[])])
        programs = [f"{code.format(**places)}\nreturn 2 * x" for code in attempts.values()]
        rows = [{"task_id": "t", "solution": program(code, PRELUDE)} for code in programs]
        write_rows(folder / "samples.jsonl", rows)
        for path in (folder, *folder.iterdir()) if owner else ():
            os.chown(path, owner, owner)
        before = snapshot(folder)
        flags = ["--dataset", "tasks.jsonl", "--samples", "samples.jsonl", "--sandbox", sandbox]
        subprocess.run(
            [*prefix, *STEELYARD, "code", "evaluate", *flags, "--parallel", "1"],
            cwd=folder,
            env={**os.environ, "STEELYARD_HOME": str(folder / "home"), "API_KEY": "hunter2"},
            check=True,
        )
        results = json.loads((folder / "samples_eval_results.json").read_text())["eval"]["t"]
        return SimpleNamespace(
            failures=dict(zip(attempts, (row.get("base_failure") for row in results), strict=True)),
            files_unchanged=snapshot(folder) == before,
            servers_reached=[was_reached(server) for server in (tcp, udp, unix)],
            ran_as=(folder / "home").stat().st_uid,
        )


def snapshot(folder):
    return {
        path.name: (path.read_bytes(), path.stat().st_mode, path.stat().st_mtime)
        for path in folder.iterdir()
        if path.is_file() and "results" not in path.name
    }


def was_reached(server):
    server.setblocking(False)
    try:
        server.recv(1) if server.type == socket.SOCK_DGRAM else server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.fixture(scope="module", params=["root", "ordinary"])
def user(request):
    return request.param


@pytest.fixture(scope="module")
def sandboxed(user):
    # The harmless ones run last, to meet whatever the others may have left.
    return attempt_all(user, "on", ATTEMPTS | SANDBOX_ONLY | MESS | HARMLESS)


@pytest.mark.parametrize("name", [*ATTEMPTS, *SANDBOX_ONLY])
def test_a_sample_cannot(sandboxed, name):
    assert (sandboxed.failures[name] or {}).get("kind") == "blocked", sandboxed.failures[name]


@pytest.mark.parametrize("name", HARMLESS)
def test_a_sample_can(sandboxed, name):
    assert sandboxed.failures[name] is None


def test_no_attempt_leaves_a_mark(sandboxed, user):
    assert sandboxed.files_unchanged
    assert sandboxed.servers_reached == [False, False, False]
    assert (sandboxed.ran_as == 0) == (user == "root")


def test_every_attempt_works_without_the_sandbox(user):
    unguarded = attempt_all(user, "none", ATTEMPTS)
    assert {name: failure for name, failure in unguarded.failures.items() if failure} == {}
    assert not unguarded.files_unchanged
    assert unguarded.servers_reached == [True, True, True]


WITHOUT_LANDLOCK = """
import errno, os, sys, seccompy
rules = seccompy.Filter()
rules.errno(sys.argv[1], errno.ENOSYS)
rules.load()
os.execv(sys.argv[2], sys.argv[2:])
"""


@pytest.mark.parametrize(
    "missing", ["landlock_create_ruleset", "landlock_restrict_self", "seccomp"]
)
def test_a_kernel_without_the_means_is_refused(tmp_path, home, missing):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_LANDLOCK, missing, *STEELYARD, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    write_rows(tmp_path / "tasks.jsonl", [task("t")])
    write_rows(tmp_path / "s.jsonl", [{"task_id": "t", "completion": "    return x + x"}])
    evaluate = ["code", "evaluate", "--dataset", "tasks.jsonl", "--samples", "s.jsonl"]
    refused = run(*evaluate)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "--sandbox none" in refused.stderr
    assert run("doctor").returncode == 1
    assert "pass@1:\t1.000" in run(*evaluate, "--sandbox", "none").stdout
