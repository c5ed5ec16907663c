import copy
import json

import pytest
from msgspec.structs import replace
from support.commands import shared, steelyard

from steelyard.core.errors import InputError
from steelyard.suites.programs.gate import Gate, compare_results
from steelyard.suites.programs.report import gate_report
from steelyard.suites.programs.results import read_results

PROGRAM = "n-body/plenty-idiomatic"


@pytest.fixture
def baseline():
    return shared("data/benchmarks-game/samples/baseline.json")


@pytest.fixture
def gate(baseline, tmp_path):
    """Compares the sample baseline with a copy of it that `edit` has changed."""

    def compare(edit, **settings):
        results = copy.deepcopy(json.loads(baseline.read_text()))
        edit(results, results["benchmarks"]["n-body"]["programs"])
        (tmp_path / "new.json").write_text(json.dumps(results))
        new = read_results(tmp_path / "new.json")
        return compare_results(read_results(baseline), new, Gate(**settings))

    return compare


def slow(program, factor, fields=("median_s", "min_s", "ratio_to_reference")):
    program["runs"] = [each * factor for each in program["runs"]]
    program.update({name: program[name] * factor for name in fields if name in program})


def test_the_command_catches_a_slowdown_in_a_copy(baseline, gate, tmp_path):
    assert "No regression beyond 10%" in steelyard("programs", "compare", baseline, baseline).stdout
    gate(lambda _, programs: slow(programs["plenty-idiomatic"], 1.2))
    out = steelyard("programs", "compare", baseline, tmp_path / "new.json", status=1).stdout
    assert f"Regression in {PROGRAM}." in out


@pytest.mark.parametrize("fields", [["median_s"], ["ratio_to_reference"]])
def test_a_file_that_disagrees_with_itself_is_read_at_its_worst(gate, fields):
    assert gate(lambda _, p: slow(p["plenty-idiomatic"], 1.3, fields)).regressions == [PROGRAM]


def test_a_slower_machine_is_a_regression_only_in_raw_time(gate):
    def slow_all(_, programs):
        for each in programs.values():
            slow(each, 1.5, ["median_s"])

    assert gate(slow_all).regressions == []
    assert len(gate(slow_all, metric="time").regressions) == 3


@pytest.mark.parametrize(
    "rebuild",
    [
        lambda results: results["benchmarks"]["n-body"].update(reference_build="rustc {source}"),
        lambda results: results["versions"].update(rustc="rustc 2.0"),
    ],
)
def test_a_toolchain_that_slows_the_reference_too_does_not_cancel_out(gate, rebuild):
    def edit(results, programs):
        rebuild(results)
        for each in programs.values():
            slow(each, 1.5, ["median_s"])

    assert len(gate(edit).regressions) == 3


def test_a_reference_that_was_made_faster_is_not_held_against_its_variants(baseline):
    def with_reference(digest, factor):
        results = read_results(baseline)
        benchmark = results.benchmarks["n-body"]
        programs = {n: replace(p, ratio_to_reference=None) for n, p in benchmark.programs.items()}
        was = programs["reference"]
        runs = [each * factor for each in was.runs]
        programs["reference"] = replace(was, median_s=was.median_s * factor, runs=runs)
        changed = replace(benchmark, programs=programs, reference_digest=digest)
        return replace(results, benchmarks={"n-body": changed})

    old = with_reference("a", 1)
    assert compare_results(old, with_reference("a", 0.5), Gate()).regressions
    assert not compare_results(old, with_reference("b", 0.5), Gate()).regressions


def test_shared_code_that_slows_the_reference_too_does_not_cancel_out(baseline):
    def running(code, factor):
        results = read_results(baseline)
        benchmark = results.benchmarks["n-body"]
        programs = {
            name: replace(p, median_s=p.median_s * factor, runs=[s * factor for s in p.runs])
            for name, p in benchmark.programs.items()
        }
        changed = replace(benchmark, programs=programs, reference_code_digest=code)
        return replace(results, benchmarks={"n-body": changed})

    found = compare_results(running("a", 1), running("b", 2), Gate())
    assert PROGRAM in found.regressions
    assert "The code that n-body/reference runs has changed." in found.notes
    for unchanged_or_unknown in "a", None:
        old = running(unchanged_or_unknown, 1)
        assert not compare_results(old, running("a", 2), Gate()).regressions


def test_a_reference_that_was_built_elsewhere_from_the_same_files_still_cancels_drift(baseline):
    def metrics(*sides):
        results = read_results(baseline)
        old, new = (
            replace(
                results.benchmarks["n-body"],
                reference_build=f"sh /{place}/cc.sh {{source}}",
                reference_code_digest=place,
                reference_origin_digest=origin,
            )
            for place, origin in zip("ab", sides, strict=True)
        )
        both = (replace(results, benchmarks={"n-body": each}) for each in (old, new))
        return {change.metric for change in compare_results(*both, Gate()).changes}

    assert metrics("x", "x") - {"instructions"} == {"ratio"}
    for origins in ("x", "y"), ("x", None), (None, None):
        assert metrics(*origins) - {"instructions"} == {"time"}


def test_a_file_as_people_edit_it_is_read_alike(gate):
    def edit(results, programs):
        results["machine"]["logical_cpus"] = "16"
        results["benchmarks"]["n-body"]["status"] = " Ready"
        slow(programs["plenty-idiomatic"], 1.5)
        programs["plenty-idiomatic"].update(status="OK", median_s=None)

    findings = gate(edit, metric="time")
    assert (findings.regressions, findings.lost) == ([PROGRAM], {})


def test_large_but_noisy_growth_is_inconclusive(gate):
    def edit(_, programs):
        slow(program := programs["plenty-idiomatic"], 1.3)
        program["runs"] = [program["median_s"] * factor for factor in (0.7, 1, 1.5)]

    findings = gate(edit, metric="ratio")
    assert (findings.regressions, findings.is_clear) == ([], False)
    assert "neither shown nor ruled out" in gate_report(findings).notes[-1]
    (change,) = (c for c in findings.changes if c.program == PROGRAM)
    assert (change.verdict, change.ratio) == ("inconclusive", pytest.approx(1.3, rel=0.01))


def test_instructions_gate_by_default_unless_the_meters_differ(gate):
    def more(results, programs, meter="hardware"):
        results["meter"] = meter
        programs["plenty-idiomatic"]["instructions"] *= 2

    assert gate(more).regressions == [PROGRAM]
    assert gate(lambda *both: more(*both, "cachegrind")).regressions == []
    with pytest.raises(InputError, match="one --meter"):
        gate(lambda *both: more(*both, "cachegrind"), metric="instructions")
    lacking = gate(lambda _, p: p["plenty-idiomatic"].pop("instructions"), metric="instructions")
    assert lacking.lost == {PROGRAM: "has no instructions now"}


@pytest.mark.parametrize(
    ("edit", "fate"),
    [
        (lambda r, p: p.pop("plenty-idiomatic"), "vanished"),
        (lambda r, p: r["benchmarks"].pop("n-body"), "vanished"),
        (lambda r, p: p["plenty-idiomatic"].update(matches_reference=False), "broke"),
        (lambda r, p: p.update({"plenty-idiomatic": {"status": "failed"}}), "broke"),
        (lambda r, p: p.update({"plenty-idiomatic": {"status": "skipped"}}), "did not run"),
        (lambda r, p: r["benchmarks"]["n-body"].update(status="blocked", programs={}), "became"),
    ],
)
def test_a_lost_program_fails_the_gate(gate, edit, fate):
    assert gate(edit).lost[PROGRAM].startswith(fate)


def test_a_program_that_was_left_out_on_purpose_does_not(gate):
    def edit(results, programs):
        results["benchmarks"] = {"n-body": results["benchmarks"]["n-body"]}
        results["selection"] = {"names": ["n-body"], "variants": ["clist", "unchecked"]}
        del programs["plenty-idiomatic"], programs["plenty-clist"]

    assert gate(edit).regressions == ["n-body/plenty-clist"]


def test_another_size_is_skipped_and_named(gate):
    def edit(results, programs):
        results["benchmarks"]["n-body"]["size"] = 5
        slow(programs["plenty-idiomatic"], 9)

    findings = gate(edit)
    assert findings.regressions == []
    assert findings.skipped[PROGRAM] == "its size changed from 50000000 to 5"


def test_times_from_another_machine_are_compared_only_when_asked(gate):
    def edit(results, programs):
        results["machine"]["cpu"] = "another"
        slow(programs["plenty-idiomatic"], 2)

    with pytest.raises(InputError, match="--across-machines"):
        gate(edit, metric="time")
    assert gate(edit, metric="time", across_machines=True).regressions == [PROGRAM]
    assert gate(edit).regressions == [PROGRAM]


def test_a_bad_field_is_named(gate):
    with pytest.raises(InputError, match=r"n-body\.programs\.reference\.median_s"):
        gate(lambda _, programs: programs["reference"].update(median_s="fast"))
