"""A real model, scored by the real command line in the environment that has torch."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.commands import descendants, read_each, still_running, wait_until, write_rows
from support.models import SMALL_MODEL, models_environment, models_program, transformers_server
from support.tasks import needs_linux, task

pytestmark = needs_linux

SQUARE = 'def square(x):\n    """Return x multiplied by itself."""\n'
TASKS = [
    task("T/0", "return x * x", prompt=SQUARE, entry_point="square"),
    # Nothing in the prompt gives this answer away, so a pass would be the judge's mistake.
    task("T/1", "return x + 7919", prompt=SQUARE, entry_point="square"),
]


@pytest.fixture(autouse=True)
def tasks_file(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    write_rows(tmp_path / "tasks.jsonl", TASKS)


def run(program, *arguments):
    done = subprocess.run(
        [models_program(program), *map(str, arguments)],
        capture_output=True,
        text=True,
        env=models_environment(),
        stdin=subprocess.DEVNULL,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def code(command, *flags):
    return json.loads(run("steelyard", "code", command, "--dataset=tasks.jsonl", "--json", *flags))


def local(name):
    # Many CPUs only emulate the checkpoint's bfloat16.
    return [f"--model={name}", "--backend=hf", "--dtype=float32"]


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def assert_only_the_easy_task_passed(result):
    assert result["pass_at_k"] == {"base": {"pass@1": 0.5}, "plus": {"pass@1": 0.5}}
    assert result["summary"]["annotations"]["failures"] == {"wrong_answer": 1}
    generation = result["generation"]
    assert not generation["tokens_estimated"]
    assert 2 * 50 < generation["input_tokens"] < 2 * 120
    assert 2 * 8 < generation["output_tokens"] <= 2 * 48


def test_a_model_on_the_hub_is_scored_through_hf():
    result = code("evaluate", *local(SMALL_MODEL), "--greedy", "--max-new-tokens=48")
    assert_only_the_easy_task_passed(result)
    assert result["generation"]["settings"]["prefilled"]
    assert result["generation"]["cut_off"] == 0


def test_a_model_is_scored_through_a_real_server_that_ignores_n(tmp_path):
    with transformers_server(tmp_path / "server.log") as url:
        flags = [f"--model={SMALL_MODEL}", "--backend=openai", f"--base-url={url}"]
        greedy = code("evaluate", *flags, "--greedy", "--max-new-tokens=48")
        drawn = code("generate", *flags, "--n-samples=3", "--temperature=1", "--max-new-tokens=2")
    assert_only_the_easy_task_passed(greedy)
    rows = rows_of(drawn["raw_file"])
    assert [row["task_id"] for row in rows] == ["T/0"] * 3 + ["T/1"] * 3
    assert all(row["solution"] for row in rows)
    assert drawn["output_tokens"] == 6 * 2


def test_a_checkpoint_is_asked_again_only_once_it_changes(tmp_path):
    fetch = f"import huggingface_hub as hub; print(hub.snapshot_download({SMALL_MODEL!r}, "
    fetch += "allow_patterns=['*.json', 'model.safetensors'], ignore_patterns='*/*'))"
    folder = shutil.copytree(run("python", "-c", fetch).strip(), tmp_path / "checkpoint")
    flags = [*local(folder), "--greedy", "--max-new-tokens=24"]
    first, repeated = code("evaluate", *flags), code("evaluate", *flags)

    stat = (weights := folder / "model.safetensors").stat()
    with weights.open("r+b") as file:
        file.seek(-2000, os.SEEK_END)  # the last layer's norm
        file.write(bytes(2000))
    os.utime(weights, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    retrained = code("evaluate", *flags)
    shutil.rmtree(folder)
    assert [
        (result["generation"]["asked"], result["pass_at_k"]["plus"]["pass@1"])
        for result in (first, repeated, retrained)
    ] == [(2, 0.5), (0, 0.5), (2, 0)]


def test_ctrl_c_ends_a_generating_model_at_once(tmp_path):
    flags = [*local(SMALL_MODEL), "--dataset=tasks.jsonl", "--n-samples=200", "--temperature=2"]
    with (log := tmp_path / "errors").open("w") as errors:
        command = subprocess.Popen(
            [models_program("steelyard"), "code", "evaluate", *flags],
            env=models_environment(),
            stderr=errors,
            start_new_session=True,
        )

    def model_process():
        assert command.poll() is None, log.read_text()
        sizes = read_each(descendants(command.pid), lambda each: each.memory_info().rss)
        # Only loaded weights take this much.
        return next((process for process in sizes if sizes[process] > 700e6), None)

    try:
        model = wait_until(model_process, timeout_s=300)
        loaded_s = model.cpu_times().user
        wait_until(lambda: model.cpu_times().user > loaded_s + 1)
        started = descendants(command.pid)
        os.killpg(command.pid, signal.SIGINT)
        assert command.wait(timeout=10) == 3
    finally:
        command.kill()
    assert log.read_text().splitlines()[-1].startswith("Interrupted.")
    assert "Traceback" not in log.read_text()
    wait_until(lambda: not still_running(started), timeout_s=5)


def test_the_hf_backend_on_tiny_models(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    tests = Path(__file__).with_name("with_torch.py")
    assert " passed" in run("pytest", "-q", "--noconftest", "-p", "no:cacheprovider", tests)
