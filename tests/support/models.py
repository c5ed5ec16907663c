"""Reaches the environment that has torch, which `make test` builds apart from the main one."""

import os
import socket
import subprocess
from contextlib import contextmanager

import psutil
import pytest
from support.commands import ROOT, wait_until

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def models_program(name):
    if not (path := ROOT / ".tools/models/bin" / name).exists():
        pytest.skip("`make test` builds the environment that real models need")
    return str(path)


def models_environment():
    # Without bytecode on disk, each process would compile torch and transformers again.
    # On a busy machine, torch is several times faster with one thread than with more.
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "OMP_NUM_THREADS": "1"}


@contextmanager
def transformers_server(log):
    """Yields the base URL of `transformers serve`, with the small model loaded."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    with log.open("w") as output:
        server = psutil.Popen(
            [models_program("transformers"), "serve", SMALL_MODEL, "--dtype", "float32", *address],
            env=models_environment()
            | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

    def listens():
        assert server.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, timeout_s=300)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()
