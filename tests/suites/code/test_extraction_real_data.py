"""Extraction on real replies and on cases with a known verdict, through the real judge."""

import ast
import gzip
import json
from contextlib import ExitStack, closing

import pytest
from support.commands import shared
from support.tasks import needs_linux

from steelyard import Judge
from steelyard.store.home import Home
from steelyard.suites.code.extraction import compile_error, program_of
from steelyard.suites.code.samples import Samples
from steelyard.suites.code.tasks import DatasetChoice, open_tasks

pytestmark = [needs_linux, pytest.mark.filterwarnings("ignore:invalid escape sequence")]

STEMS = {"humaneval": "HumanEvalPlus", "mbpp": "MbppPlus"}


def rows_of(name):
    path = shared(f"data/{name}")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [json.loads(line) for line in lines]


def dataset_path(dataset):
    return shared(f"data/evalplus/{STEMS[dataset]}.jsonl.gz")


@pytest.fixture(scope="module")
def tasks():
    return {name: open_tasks(DatasetChoice(str(dataset_path(name))), Home()) for name in STEMS}


@pytest.fixture(scope="module")
def judges():
    with ExitStack() as stack:
        yield {name: stack.enter_context(Judge(dataset_path(name), workers=2)) for name in STEMS}


def program(row, tasks, sanitize):
    text, task = row.get("solution", row.get("completion")), tasks.find(row["task_id"])
    return program_of(text, task, continues_prompt="solution" not in row, sanitize=sanitize)[0]


def statements(source):
    return {ast.dump(node) for node in ast.parse(source).body}


@pytest.mark.parametrize("sanitize", [True, None])
def test_every_known_verdict(tasks, judges, sanitize):
    cases = [row for row in rows_of("cases/verdicts.jsonl") if row["sanitize"]]
    got = {}
    for case in cases:
        source = program(case, tasks[case["dataset"]], sanitize)
        got[case["name"]] = judges[case["dataset"]].judge(case["task_id"], source).passed
    assert len(cases) >= 12
    assert got == {case["name"]: case["expect"] == "pass" for case in cases}


@pytest.mark.parametrize(
    "name", ["chat-humaneval", "qwen25coder7b-humaneval-n10", "qwen25coder7b-mbpp-n10"]
)
def test_we_lose_no_sample_that_passes_after_the_peers_sanitizer(tasks, judges, name):
    dataset = "mbpp" if "mbpp" in name else "humaneval"
    files = [
        f"samples/{name}.{end}" for end in ("raw.jsonl.gz", "sanitized.jsonl.gz", "peer.jsonl")
    ]
    passing, differing = 0, set()
    for raw, theirs, verdict in zip(*map(rows_of, files), strict=True):
        if verdict["base"] == verdict["plus"] == "pass":
            passing += 1
            ours = program(raw, tasks[dataset], True)
            if compile_error(ours) or statements(ours) != statements(theirs["solution"]):
                differing.add((raw["task_id"], ours))
    pairs = sorted(differing)
    verdicts = judges[dataset].judge_many(pairs)
    assert passing > 70
    assert [pair for pair, verdict in zip(pairs, verdicts, strict=True) if not verdict.passed] == []


@pytest.mark.parametrize("dataset", STEMS)
def test_a_reference_solution_keeps_its_entry_point_however_it_is_given(tasks, dataset):
    for row in rows_of(f"evalplus/{STEMS[dataset]}.jsonl.gz"):
        task, solution = tasks[dataset].find(row["task_id"]), row["canonical_solution"]
        *_, expected = (
            ast.dump(node)
            for node in ast.parse(task.prompt + solution).body
            if getattr(node, "name", None) == task.entry_point
        )
        for text, continues in (solution, True), (f"```\n{task.prompt}{solution}\n```", False):
            source, extracted = program_of(text, task, continues_prompt=continues, sanitize=True)
            assert (extracted, expected in statements(source)) == (True, True), task.id


@pytest.mark.parametrize("dataset", STEMS)
def test_clean_samples_are_judged_as_given(tasks, dataset):
    path = shared(f"data/samples/starcoder2-{dataset}.jsonl.gz")
    with closing(Samples(path, tasks[dataset])) as samples:
        assert (samples.extracted, len(samples.tasks)) == (0, len(tasks[dataset].tasks))
