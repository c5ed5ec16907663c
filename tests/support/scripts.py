"""Runs a user's script in a Python of its own."""

import os
import subprocess
import sys


def run_script(folder, text, *, status=0, **environment):
    """What it prints or, if it is expected to fail, its errors."""
    (path := folder / "script.py").write_text(text)
    done = subprocess.run(
        [sys.executable, path], capture_output=True, text=True, env={**os.environ, **environment}
    )
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout
