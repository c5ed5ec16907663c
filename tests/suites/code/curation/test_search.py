import json

import pytest
from support.commands import write_rows
from support.tasks import needs_linux, program, task

from steelyard.process.meter import Meter
from steelyard.store.home import Home
from steelyard.store.rows import MAX_ROW_CHARACTERS
from steelyard.suites.code.curation.generators import read_generators
from steelyard.suites.code.curation.measuring import measure
from steelyard.suites.code.curation.search import Entrant, Search
from steelyard.suites.code.curation.solutions import Solution
from steelyard.suites.code.curation.trial_inputs import (
    Bounds,
    Generator,
    Hung,
    TrialInputs,
    Unusable,
)
from steelyard.suites.code.efficiency.counting import Profile, Profiler
from steelyard.suites.code.efficiency.workbench import Unscorable, program_from
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.tasks import DatasetChoice, Task, open_tasks

pytestmark = needs_linux

BOUNDS = Bounds(time_limit_s=0.2, input_bytes=200)
RIGHT = program("return len(x)")
ONES = Generator("ones", lambda scale: [[1] * scale])


@pytest.fixture(scope="module")
def profiler():
    """Searching runs natively, so the meter never starts."""
    return Profiler(Home(), JudgeSettings(), (), Meter("cachegrind", "unused"))


def inputs_for(profiler, contract="", task_id="T/0", body="return len(x)"):
    return TrialInputs(profiler, Task(**task(task_id, body, contract=contract)), BOUNDS)


def searched(profiler, copies, **fields):
    entrants = [Entrant(program_from(source), count) for source, count in copies.items()]
    search = Search(profiler, inputs_for(profiler, **fields), entrants, BOUNDS)
    return search.costliest([ONES], 1), search.faults


def beyond_8(statement):
    return program(f"while len(x) > 8: {statement}\nreturn len(x)")


@pytest.mark.parametrize(
    ("fields", "scale"),
    [
        ({}, 64),
        ({"contract": "assert 4 <= len(x) < 20"}, 16),
        ({"body": "while len(x) > 8: pass\nreturn len(x)"}, 8),
    ],
)
def test_the_scale_doubles_up_to_the_size_the_contract_or_the_time(profiler, fields, scale):
    found, _ = searched(profiler, {RIGHT: 1}, **fields)
    assert json.loads(found.input.text) == [[1] * scale]


def test_one_slow_solution_shrinks_the_input(profiler):
    found, _ = searched(profiler, {RIGHT: 9, beyond_8("pass"): 1}, contract="assert len(x) < 20")
    assert found.input.scale == 8


@pytest.mark.parametrize(("right", "scale", "wrong"), [(3, 64, 1), (2, 8, 0)])
def test_wrong_solutions_shrink_the_input_only_if_they_are_many(profiler, right, scale, wrong):
    found, _ = searched(profiler, {RIGHT: right, beyond_8("return 0"): 1})
    assert found.input.scale == scale
    assert sum(run.failure is not None for run in found.runs.values()) == wrong


def test_a_generator_that_never_meets_the_contract_is_explained(profiler):
    found, faults = searched(profiler, {RIGHT: 1}, contract="assert 2 in x, 'needs a 2'")
    assert found is None
    assert "the contract failed" in faults["ones"]
    assert "needs a 2" in faults["ones"]


@pytest.mark.parametrize(("hangs_below", "last_scale"), [(2, 128), (1000, 2)])
def test_a_generator_is_given_up_at_its_second_hang(profiler, hangs_below, last_scale):
    def arguments(scale):
        scales.append(scale)
        if scale < hangs_below:
            raise Hung("the generator failed")
        return ONES.arguments(scale)

    scales, entrants = [], [Entrant(program_from(RIGHT), 1)]
    Search(profiler, inputs_for(profiler), entrants, BOUNDS).costliest(
        [Generator("hanging", arguments)], 1
    )
    assert scales[-1] == last_scale


def test_an_input_says_what_kept_it_small(profiler):
    found, _ = searched(profiler, {RIGHT: 1}, contract="assert 2 <= len(x) < 5, 'too long'")
    assert found.no_larger.startswith("at scale 8, the contract failed")


def test_a_solution_that_the_meter_cannot_run_is_set_aside(profiler, monkeypatch):
    def count(*_, **__):
        raise Unscorable("an unknown instruction")

    monkeypatch.setattr(Profile, "count", count)
    own = Task(**task("T/0", "return len(x)", base=([1],), contract=""))
    sources = ["def perf_input_gen(scale): return [[1] * scale]"]
    found = measure(profiler, own, [Solution(RIGHT, 1)], sources, BOUNDS, 0)
    assert [each.cause for each in found.set_aside] == ["an unknown instruction"]


def test_generators_may_have_any_name_and_unknown_ids_are_reported(profiler, tmp_path):
    write_rows(tmp_path / "tasks.jsonl", [task("T/0")])
    source = "def my_perf_input_gen(scale): return [scale]"
    rows = [{"task_id": name, "generator": source} for name in ("T/0", "T/typo")]
    write_rows(tmp_path / "own.jsonl", rows)
    tasks = open_tasks(DatasetChoice(str(tmp_path / "tasks.jsonl")), Home())
    found, unused = read_generators(tmp_path / "own.jsonl", tasks)
    assert unused == ["T/typo"]
    assert inputs_for(profiler).generator("own", found["T/0"][0]).arguments(3) == [3]


def test_trial_inputs_are_not_stored(profiler):
    before = set(Home().artifacts.folder.glob("*/*"))
    assert inputs_for(profiler).make(ONES, 3).text == "[[1,1,1]]"
    assert set(Home().artifacts.folder.glob("*/*")) == before


@pytest.mark.parametrize(
    ("task_id", "value"), [("Mbpp/2", "(1, 2)"), ("Mbpp/115", "[{1, 2}, {}]"), ("Mbpp/252", "1+2j")]
)
def test_mbpp_types_come_back_from_json(profiler, task_id, value):
    inputs = inputs_for(profiler, f"assert x == {value}", task_id, "return 1")
    generator = inputs.generator("own", f"def perf_input_gen(scale): return ({value},)")
    assert inputs.make(generator, 1).expected.arguments(0)[0] == eval(value)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return scale", "not an argument list"),
        ("return [b'x']", "type bytes"),
        ("return [{1: 2}]", "key that is not text"),
        ("return 1 / 0", "the generator failed.*division by zero"),
    ],
)
def test_a_faulty_generator_is_explained(profiler, body, cause):
    inputs = inputs_for(profiler)
    with pytest.raises(Unusable, match=cause):
        inputs.make(inputs.generator("own", f"def perf_input_gen(scale): {body}"), 1)


def test_a_generator_runs_in_the_sandbox(profiler, tmp_path):
    inputs, path = inputs_for(profiler), tmp_path / "written"
    source = f"def perf_input_gen(scale): return [[open({str(path)!r}, 'w').write('x')]]"
    with pytest.raises(Unusable, match="the generator failed"):
        inputs.make(inputs.generator("own", source), 1)
    assert not path.exists()


def test_an_input_leaves_room_in_its_row_for_the_references():
    assert Bounds(20, 64_000_000).beside(["x" * 10**6]).input_bytes < MAX_ROW_CHARACTERS - 10**6
