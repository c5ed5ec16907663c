"""`steelyard report` in each format, and notebooks, on real results of every suite."""

import csv
import io
import json
import re
from html import unescape

import pandas
import polars
import pytest
from markdown_it import MarkdownIt
from scipy import stats
from support.commands import steelyard, write_rows
from support.results import MARKUP, every_suite
from support.tasks import needs_linux, program, task
from support.viewer import chromium, watched_page

from steelyard import (
    IncompleteError,
    compare,
    evaluate,
    export,
    load_evaluation,
    rank,
    write_report,
)

pytestmark = needs_linux

EVERY_SUITE = ["careful", "two_samples", "linear", "quick", "static", "check", "tasks", "questions"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with every_suite(tmp_path_factory) as results:
        yield results


def as_json(*evaluations, **options):
    return json.loads(write_report(*evaluations, format="json", **options).text)


def as_rows(*evaluations, **options):
    text = write_report(*evaluations, format="csv", **options).text
    return list(csv.DictReader(io.StringIO(text)))


def first_line(*evaluations):
    return write_report(*evaluations).text.partition("\n")[0]


def test_markdown_gives_the_verdict_then_what_regressed(results):
    text = write_report(
        results.one_sample, results.two_samples, results.careful, results.hasty
    ).text
    assert [line for line in text.splitlines() if line.startswith("#")][:3] == [
        "## ✗ Regression in accuracy, mean_error",
        "### careful@1 → hasty@1 on doubling@1, 60 items",
        "### one_sample@1 → two_samples@1 on mine@1, 3 items",
    ]
    assert text.startswith("## ✗")
    for said in (
        "| accuracy | ✗ worse | 0.95 | 0.6667 | -0.2833 |",
        "| n40 | 1 | 0 | right | wrong |",
        "These are 10 of the 20 items broken on accuracy.",
        "| 120 trials on 60 items of doubling@1 | The candidate failed 2 trials (2 exception).",
        f"- evaluation: {results.hasty}",
    ):
        assert said in text


@pytest.mark.parametrize(
    ("names", "verdict"),
    [
        ("hasty careful", "✓ Better in accuracy, mean_error, and no regression is shown"),
        ("two_samples one_sample", "✗ Regression in base pass@2, plus pass@2"),
        ("quadratic sorting linear", "? No regression is shown. Of 2 comparisons: 2 inconclusive"),
        ("slow quick", "✓ Better in a/copy-v, and no regression is shown"),
        ("against", "✗ Regression in a/copy-v"),
        ("single", "careful@1: accuracy 0, mean_error 1"),
        ("undeclared_old undeclared_new", "? Not compared, as there is nothing to compare them on"),
    ],
)
def test_the_verdict_claims_no_more_than_was_shown(results, names, verdict):
    assert first_line(*(getattr(results, name) for name in names.split())) == f"## {verdict}"


def test_suites_stand_side_by_side_in_every_format(results):
    ids = [getattr(results, name) for name in EVERY_SUITE]
    own = {id: load_evaluation(id).summary.metrics for id in ids}
    assert first_line(*ids) == "## 8 results on different benchmarks, side by side"
    groups = as_json(*ids)["benchmarks"]
    assert [len(each["evaluations"]) for each in groups] == [1] * 8
    assert [each["comparisons"] for each in groups] == [[]] * 8
    assert len({each["suite"] for each in groups}) == 8
    values = {(row["evaluation"], row["metric"]): float(row["value"]) for row in as_rows(*ids)}
    assert values == {(id, name): value for id in ids for name, value in own[id].items()}
    assert "no figure mixes two" in write_report(*ids[1:], format="html").text


def test_a_comparison_is_that_of_compare_from_the_store_or_from_a_file(results, tmp_path):
    export(results.careful, baseline := tmp_path / "baseline.json.gz")
    expected = compare(results.careful, results.hasty).metrics
    for old in results.careful, baseline:
        [found] = as_json(old, results.hasty)["benchmarks"][0]["comparisons"]
        for name, each in expected.items():
            assert found["metrics"][name]["interval"] == list(each.interval)
            assert found["metrics"][name]["p"] == each.p
            assert found["details"][name]["broken"] == [f"n{n}" for n in range(40, 60)]
    export(results.hasty, failing := tmp_path / "failing.json")
    assert "Everything ran" not in write_report(failing).text
    assert "an exported file does not hold" in write_report(baseline, failing, format="html").text


def test_intervals_agree_with_scipy(results):
    [group] = as_json(results.careful, results.hasty)["benchmarks"]
    careful, hasty = (each["intervals"] for each in group["evaluations"])
    # Each item of the second has two trials, which narrow nothing.
    for found, right in (careful, 57), (hasty, 40):
        wilson = stats.binomtest(right, 60).proportion_ci(method="wilson")
        assert found["accuracy"] == pytest.approx(list(wilson))
    errors = [0] * 40 + [*range(1, 20), 100]
    student = stats.ttest_1samp(errors, 0).confidence_interval()
    low, high = hasty["mean_error"]
    assert low == pytest.approx(student.low)
    assert high > student.high  # on the long side of the skew
    mcnemar = stats.binomtest(3, 23).pvalue
    assert group["comparisons"][0]["metrics"]["accuracy"]["p"] == pytest.approx(2 * mcnemar)
    [alone] = as_json(results.single)["benchmarks"][0]["evaluations"]
    assert alone["intervals"] == {"accuracy": None, "mean_error": None}


@pytest.mark.parametrize(
    ("names", "status"),
    [("careful hasty", 1), ("hasty careful", 0), ("quick slow", 1), ("careful single", 2)],
)
def test_the_gate_writes_its_report_and_then_exits(results, tmp_path, names, status):
    ids = [getattr(results, name) for name in names.split()]
    output = tmp_path / "report.json"
    steelyard("report", *ids, "--fail-on-regression", "--output", output, status=status)
    assert bool(json.loads(output.read_text())["regressions"]) == (status == 1)


def test_a_gate_on_programs_that_compared_nothing_does_not_pass(results, tmp_path):
    export(results.quick, baseline := tmp_path / "baseline.json")
    assert write_report(baseline, results.slow).regressions == ["a/copy-v"]
    document = json.loads(baseline.read_text())
    document["evaluation"]["provenance"]["untimed"]["results"]["benchmarks"]["a"]["size"] = 7
    baseline.write_text(json.dumps(document))
    written = write_report(baseline, results.slow)
    assert (written.compared, written.regressions) == (False, [])
    assert "its size changed from 7 to 2" in written.text


def test_an_unfinished_evaluation_has_no_score_and_fails_the_gate(results, home):
    own = results.folder / "own.py"
    with pytest.raises(IncompleteError) as raised:
        evaluate(f"{own}:unscorable", f"{own}:careful", workers=1)
    id = re.search("resume ([0-9a-f-]+)", str(raised.value))[1]
    done = steelyard("report", id, "--fail-on-regression", status=1)
    assert done.stdout.startswith("## ✗ Unfinished, so without a score: careful@1")
    assert "\x1b" not in done.stdout + done.stderr
    [row] = as_rows(id)
    assert (row["state"], row["value"]) == ("incomplete", "")
    assert "It is incomplete" in write_report(id, format="html").text


def test_hostile_text_stays_text_in_markdown_and_on_a_terminal(results):
    text = steelyard("report", results.echo, results.silent).stdout
    assert not re.search("[\x00\x1b]", text)
    html = MarkdownIt().enable("table").render(text)
    assert not re.search("<(script|img|a|strong)", html)
    assert f"<td>{MARKUP}</td>" in unescape(re.sub("</?code>", "", html))
    assert "<code>@team</code>" in html


def test_csv_holds_no_formula_and_its_numbers_stay_numbers(results):
    metric = as_rows(results.echo)[0]
    first = as_rows(results.echo, items=True)[0]
    assert metric["metric"] == rf"'{MARKUP} \x1b[31m\x00"
    assert (first["item"], float(first["figure item"])) == (f"'{MARKUP}", -1e-300)
    assert not [text for text in (*first, *first.values()) if text.startswith("=")]
    *_, cost = as_rows(results.careful, results.hasty, costs=["wall_s"])
    assert (cost["metric"], float(cost["value"]) > 0) == ("wall_s", True)


def test_the_html_file_works_offline_and_shows_hostile_text_as_text(results, tmp_path):
    ids = results.careful, results.hasty, results.echo, results.silent, results.two_samples
    (path := tmp_path / "report.html").write_text(write_report(*ids, format="html").text)
    options = {"offline": True, "viewport": {"width": 390, "height": 800}}
    with chromium() as browser, watched_page(browser, path.as_uri(), **options) as page:
        page.goto(path.as_uri())
        shown = page.locator("article:visible")
        assert shown.locator(".verdict").inner_text() == "✗ Regression in accuracy, mean_error"
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert shown.locator(".plot > svg").count() == 1
        assert page.locator("script, img, a:not([href^='#'])").count() == 0
        shown.get_by_role("link", name="n40").click()
        assert shown.locator(".beside").first.locator("code").all_inner_texts() == ["80", "81"]
        page.get_by_role("link", name="Summary").click()
        shown.get_by_role("link", name=MARKUP).click()
        assert shown.locator("h1").inner_text() == MARKUP


def test_what_a_file_leaves_out_is_counted_by_trial(results):
    # Two of the three tasks have one outcome, and so one page.
    text = write_report(results.two_samples, format="html").text
    assert "the details of 2 of 6 trials. There are pages for 3 of 3 items." in text


def test_a_file_of_16400_samples_is_under_10_mb_and_says_what_it_left_out(results, tmp_path):
    padding = "".join(
        f"unused_{n} = [{n}, 'text', None]  # as long as a reply\n" for n in range(25)
    )
    right, wrong = (program(f"return {each}", padding) for each in ("2 * x", "x"))
    tasks = [task(f"T/{n}", base=(1,), plus=(2,)) for n in range(164)]
    samples = [
        {"task_id": f"T/{n}", "solution": wrong if k < n % 4 else right}
        for n in range(164)
        for k in range(100)
    ]
    write_rows(tmp_path / "tasks.jsonl", tasks)
    write_rows(tmp_path / "many.jsonl", samples)
    options = {"cwd": tmp_path, "STEELYARD_HOME": tmp_path / "home"}
    steelyard("code", "evaluate", "--dataset=tasks.jsonl", "--samples=many.jsonl", **options)
    steelyard("report", "many@1", "--output=many.html", **options)
    assert (tmp_path / "many.html").stat().st_size < 10_000_000
    text = (tmp_path / "many.html").read_text()
    left_out = re.search("the details of ([0-9,]+) of 16,400 trials", text)[1]
    assert int(left_out.replace(",", "")) == 16_400 - text.count("<h2>Trial ") > 16_000
    assert "There are pages for 164 of 164 items." in text


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
def test_rows_go_into_data_frames(results, frame):
    hasty, comparison = load_evaluation(results.hasty), compare(results.careful, results.hasty)
    items, trials = frame(hasty.rows()), frame(hasty.rows("trials"))
    assert (len(items), items["correct"].sum(), items["error"].sum()) == (60, 40, 290)
    assert list(trials["output"])[-4:] == ["135", "135", "", ""]
    assert list(trials["repeat"])[:4] == [0, 1, 0, 1]
    assert list(frame(comparison.rows())["broken"]) == [20, 20]
    assert frame(comparison.rows("items"))["old correct"].sum() == 57
    assert list(frame(rank("doubling").rows())["rank"]) == [1, 2]
    assert frame(load_evaluation(results.echo).rows("trials"))["output"][0].endswith(r"\ud800")
    for name in EVERY_SUITE:
        evaluation = load_evaluation(getattr(results, name))
        assert len(frame(evaluation.rows("trials"))) == evaluation.trials


def test_a_notebook_shows_tables(results):
    assert "<td>accuracy</td><td>0.95</td>" in load_evaluation(results.careful)._repr_html_()
    assert "<td>worse</td>" in compare(results.careful, results.hasty)._repr_html_()
    assert "<td>2</td><td>hasty@1</td>" in rank("doubling")._repr_html_()
    for shown in load_evaluation(results.echo), compare(results.echo, results.silent):
        assert "&lt;script&gt;" in shown._repr_html_()
        assert not re.search("<script|<img|\x1b", shown._repr_html_())
