"""The example workflow's own steps, run as GitHub runs them."""

import os
import subprocess
import sys

import pytest
import yaml
from support.commands import ROOT, steelyard
from support.jobs import DOUBLE, SCORING
from support.programs import needs

WORKFLOW = yaml.safe_load((ROOT / "examples/ci/benchmark.yml").read_text())
BENCHMARK = """
items = [Item(id=f"i{n}", input=n, reference=2 * n) for n in range(200)]
benchmark = Benchmark(
    name="doubling", dataset=Dataset("numbers", items), evaluator=score, reducer=reduce,
    metrics=[Metric("rate", "higher", "right")],
)
"""


@needs("jq")
@pytest.mark.parametrize(
    ("body", "status", "verdict"),
    [
        ("x + x", 0, "## = No regression"),
        ("2 * x if x % 4 else None", 1, "## ✗ Regression in rate"),
    ],
)
def test_the_workflow_writes_a_summary_and_fails_on_a_regression(
    tmp_path, home, body, status, verdict
):
    (tmp_path / "benchmarks").mkdir()
    jobs, given = tmp_path / "benchmarks/jobs.py", WORKFLOW["env"]
    jobs.write_text(SCORING + BENCHMARK + DOUBLE.replace("double", "solve"))
    steelyard("run", given["BENCHMARK"], "--candidate", given["CANDIDATE"], cwd=tmp_path)
    steelyard("benchmark", "export", "solve@1", "--output", given["BASELINE"], cwd=tmp_path)
    jobs.write_text(f"{SCORING}{BENCHMARK}def solve(x):\n    return {body}\n")

    variables, summary = tmp_path / "variables", tmp_path / "summary.md"
    variables.touch()
    runner = {
        "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        "STEELYARD_HOME": str(tmp_path / "fresh"),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_ENV": str(variables),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    statuses = []
    for step in (each for each in WORKFLOW["jobs"]["benchmark"]["steps"] if "shell" in each):
        added = dict(line.split("=", 1) for line in variables.read_text().splitlines())
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        statuses.append(subprocess.call(command, cwd=tmp_path, env=given | runner | added))
    assert statuses == [0, status]
    assert summary.read_text().startswith(verdict)
    assert "solve@1" in (tmp_path / "report.html").read_text()
