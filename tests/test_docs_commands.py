"""The docs' shell examples run, in a folder with small versions of the files that they name."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from support.commands import ROOT, steelyard, wait_until, write_rows
from support.efficiency import heavy_row, needs_valgrind
from support.programs import needs
from support.providers import Provider, Reply
from support.tasks import needs_linux, program, task

pytestmark = [needs_linux, needs_valgrind, needs("gcc", "node", "jq")]

NOT_RUN = {
    r"^(make|pip|python benchmarks/)": "CI runs the first two, and the benchmarks take minutes",
    r"example\.com|0\.0\.0\.0|tls://|^dask|^sbatch|--pool gpu": "it needs other machines, or a GPU",
    r"backend=hf|--tokenizer": "it downloads a model, as tests with real models do",
    r"csharp": "the tests of the workshop build C#",
}
SERVES = re.compile(r"^steelyard (view|stack|worker)\b")
READY = re.compile("Serving|is in the pool")
IS_TIMED = re.compile(r"^steelyard programs run .*--(compare|against)")
PLACEHOLDERS = {
    "NAME": "model",
    "URL": "$OPENAI_BASE_URL",
    "OLD": "solve@1",
    "NEW": "solve@2",
    "BENCHMARK": "initials",
    "MANIFEST": "corpus",
}
SMALLER = {
    r"^steelyard programs": "--suite suite",
    r"^steelyard programs run .*--(output|compare)": "--repeats 3",
    r"^steelyard code perf (?!.*--dataset)": "--dataset heavy.jsonl",
    r"^steelyard code curate": "--min-clusters 1 --min-instructions 1",
    r"^steelyard pairs check *$": "--filter gcd",
    r"^steelyard pairs tasks": "--limit 1",
    r"^steelyard (time|programs run .*--against)": "--max-time 1",
    r"^steelyard (view|stack)": "--port 0",
    r"--model (?!.*--base-url)": "--base-url $OPENAI_BASE_URL",
}
"""Flags to add, so that an example is quick and stays on this machine."""

SOLUTION = program("return sum(x)")


def lines_of(page):
    blocks = "\n".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    lines = (re.sub(r"\s+#.*", "", line) for line in blocks.replace("\\\n", "").splitlines())
    return [line for line in lines if line and not re.search("|".join(NOT_RUN), line)]


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if lines_of(page)]


def as_run(line):
    line = re.sub(r"\b[A-Z]+\b", lambda word: PLACEHOLDERS.get(word[0], word[0]), line)
    return " ".join([line, *(flags for where, flags in SMALLER.items() if re.search(where, line))])


def write_code_files(folder):
    tasks = [task("HumanEval/0", "return sum(x)", base=([1, 2], [3]), plus=([], [4, 5, 6]))]
    write_rows(folder / "tasks.jsonl", tasks)
    write_rows(folder / "heavy.jsonl", [heavy_row("HumanEval/0", [SOLUTION], [100])])
    for name in "samples", "model-a", "model-b", "new":
        rows = [{"task_id": "HumanEval/0", "solution": SOLUTION}] * 10
        write_rows(folder / f"{name}.jsonl", rows)


def write_program_files(folder):
    (benchmark := folder / "suite/echo").mkdir(parents=True)
    (benchmark / "echo.c").write_text("#include <stdio.h>\nint main(int n, char **a) {puts(a[1]);}")
    (benchmark / "1.txt").write_text("1\n")
    manifest = {
        "reference": {"file": "echo.c"},
        "check": {"size": 1, "expected": "1.txt"},
        "sizes": {"quick": 2},
        "variants": [{"variant": "plain", "file": "echo.c"}],
    }
    (benchmark / "benchmark.json").write_text(json.dumps(manifest))
    (folder / "big.txt").write_text("text\n" * 1000)


def write_pairs_files(folder):
    bundled = ROOT / "src/steelyard/suites/pairs/corpus"
    manifest = json.loads((bundled / "manifest.json").read_text())
    manifest["benchmarks"] = [manifest["benchmarks"][0] | {"category": "parsers"}]
    for name in "corpus", "my-corpus", "src":
        shutil.copytree(bundled / "numbers", folder / name / "numbers")
        (folder / name / "manifest.json").write_text(json.dumps(manifest))
    (folder / "Program.cs").write_text("class P { static void Main() { Acme.Log.Write(1); } }")
    (folder / "acme.calor-effects.json").write_text('{"version": "1.0", "mappings": []}')


def publish_two_versions(folder, environment):
    page = (ROOT / "docs/benchmarks.md").read_text()
    jobs = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    for version in "first_try", "second_try":
        (folder / "jobs.py").write_text(f"{jobs}\ndef solve(word: Word): return {version}(word)\n")
        steelyard(
            "run", "jobs.py:benchmark", "--candidate=jobs.py:solve", cwd=folder, **environment
        )


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for write in write_code_files, write_program_files, write_pairs_files:
        write(folder)
    with Provider(lambda seen: Reply(text=f"```python\n{SOLUTION}```\nAnswer: 12")) as provider:
        environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "STEELYARD_HOME": str(folder / "home"),
            "HUMANEVAL_OVERRIDE_PATH": str(folder / "tasks.jsonl"),
            "OPENAI_BASE_URL": provider.url_for("openai"),
            "OPENAI_API_KEY": "unused",
        }
        publish_two_versions(folder, environment)
        yield {"cwd": folder, "env": os.environ | environment, "text": True}


@contextmanager
def serving(command, place):
    with open(log := place["cwd"] / f"{command.split()[1]}.log", "w") as output:
        process = subprocess.Popen(
            f"exec {command}", shell=True, stdout=output, stderr=output, **place
        )
    try:
        wait_until(lambda: READY.search(log.read_text()) or process.poll() is not None, 120)
        yield
        assert process.poll() is None, log.read_text()
    finally:
        process.terminate()
        process.wait()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_commands_run(page, place):
    if page.stem == "teams":  # in place of its `login`, which names another machine
        place = place | {"env": place["env"] | {"STEELYARD_CONFIG": "client.json"}}
    with ExitStack() as servers:
        for command in map(as_run, lines_of(page)):
            if SERVES.match(command):
                servers.enter_context(serving(command, place))
                continue
            done = subprocess.run(command, shell=True, capture_output=True, timeout=300, **place)
            # Noise may fail a gate on times, which then names what grew.
            is_noise = IS_TIMED.match(command) and "regress" in done.stdout + done.stderr
            assert done.returncode in ((0, 1) if is_noise else (0,)), (command, done.stderr)
