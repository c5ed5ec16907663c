"""Steelyard as a user installs it: no extra, an empty environment, no checkout and no root."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from itertools import product
from pathlib import Path

import pytest
from support.commands import ROOT
from support.programs import needs
from support.tasks import needs_linux

UV = ROOT / ".tools/uv/bin/uv"
MOST_BYTES = 875e6 / 2
"""Half of what EvalPlus installs."""

pytestmark = [
    needs_linux,
    needs("gcc", "git"),
    pytest.mark.skipif(not UV.exists(), reason="`make setup` installs uv"),
]


def interpreters():
    """This one, and one of each other supported version that pyenv or the PATH has."""
    found = {"{}.{}".format(*sys.version_info): sys.executable}
    for version in "3.11", "3.12", "3.13":
        built = (
            Path(os.environ.get("PYENV_ROOT", "~/.pyenv"))
            .expanduser()
            .glob(f"versions/{version}.*/bin/python")
        )
        if program := next(built, None) or shutil.which(f"python{version}"):
            found.setdefault(version, program)
    return found


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(tmp_path):
    """Of a repository that holds this tree's files, but for those that Git ignores."""
    git = ["git", f"--git-dir={tmp_path}/.git", f"--work-tree={ROOT}"]
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    subprocess.run([*git, "add", "--all"], check=True, cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, *author, "commit", "--quiet", "--message=all"], check=True)
    return f"git+{tmp_path.as_uri()}"


@pytest.fixture
def folder():
    """Outside pytest's own, which only its user can enter."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@pytest.mark.parametrize(
    ("version", "source"), [*product(interpreters(), ["wheel"]), (max(interpreters()), "git_url")]
)
def test_the_main_job_the_suites_and_the_viewer_work(version, source, folder, request):
    python, is_ours = folder / "venv/bin/python", interpreters()[version] == sys.executable
    subprocess.run(
        [UV, "venv", "--quiet", "--python", interpreters()[version], folder / "venv"], check=True
    )
    compiling = ["--compile-bytecode"] * is_ours  # as pip would, for the size
    wanted = [*compiling, request.getfixturevalue(source)]
    subprocess.run([UV, "pip", "install", "--quiet", "--python", python, *wanted], check=True)
    files = (
        path for path in (folder / "venv").rglob("*") if path.is_file() and not path.is_symlink()
    )
    assert sum(path.stat().st_size for path in files) < MOST_BYTES
    for example in "code", "numbers":
        shutil.copytree(ROOT / "examples" / example, folder, dirs_exist_ok=True)
    folder.chmod(0o777)

    as_user = [python, ROOT / "tests/support/ordinary_user.py"] * (os.geteuid() == 0)
    command = [*as_user, folder / "venv/bin/steelyard"]
    options = {"cwd": folder, "env": {"PATH": "/usr/bin:/bin", "HOME": str(folder)}, "text": True}

    def run(*arguments):
        return json.loads(subprocess.check_output([*command, *arguments, "--json"], **options))

    judged = run("code", "evaluate", "--dataset=tasks.jsonl", "--samples=careful.jsonl")
    assert judged["pass_at_k"] == {"base": {"pass@1": 1}, "plus": {"pass@1": 0.875}}
    own = run("run", "doubling.py:benchmark", "--candidate=doubling.py:by_ratio")
    assert own["summary"]["metrics"] == {"rmse": 5, "failed_items": 1}
    timed = run("programs", "run", "n-body", "--mode=check")["benchmarks"]["n-body"]["programs"]
    assert timed["python-idiomatic"]["matches_reference"]
    assert len(run("pairs", "run", "--category=text")["programs"]) == 6
    with subprocess.Popen(
        [*command, "view", "--port=0"], stdout=subprocess.PIPE, **options
    ) as viewer:
        try:
            url = viewer.stdout.readline().split()[1]
            with urllib.request.urlopen(f"{url}item?id={judged['evaluation']}&position=0") as page:
                assert b"Reference solution" in page.read()
        finally:
            viewer.terminate()
    refused = subprocess.run([*command, "serve"], capture_output=True, **options)
    assert (refused.returncode, "pip install '.[server]'" in refused.stderr) == (2, True)
