"""`steelyard view`, in a real browser, on real results of every suite."""

import json
import os
import subprocess
import sys
from collections import deque
from hashlib import sha256
from http.client import HTTPConnection
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect
from support.commands import ROOT, STEELYARD, steelyard, wait_until
from support.results import MARKUP, every_suite
from support.tasks import needs_linux
from support.viewer import chromium, viewer, watched_page

pytestmark = needs_linux

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    with every_suite(tmp_path_factory) as results:
        yield results


@pytest.fixture(scope="module")
def url(results):
    with viewer() as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, url):
    with watched_page(browser, url, base_url=url) as page:
        yield page


def settled(page):
    page.wait_for_selector("main:not([data-live])")


def show(page, address):
    assert page.goto(address).status == 200, address
    settled(page)


def follow(page, name, role="link"):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()
    settled(page)


def rows(page, title="Table"):
    return page.get_by_role("group", name=title, exact=True).first.evaluate(
        "it => [...it.querySelectorAll('tbody tr')].map(r => [...r.cells].map(c => c.innerText))"
    )


def column(page, title, number=0):
    return [row[number] for row in rows(page, title)]


def code(page, title):
    return page.locator(f"figure:has(figcaption:text-is('{title}')) code").first.inner_text()


def get(url, address, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", address, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read().decode()


def test_every_kind_of_page_of_every_benchmark_fits_a_phone_and_runs_no_foreign_text(page, results):
    page.set_viewport_size({"width": 390, "height": 800})
    waiting, seen = deque([("/", "")]), set()
    while waiting:
        address, benchmark = waiting.popleft()
        _, _, path, query, _ = urlsplit(address)
        kind = path, (benchmark := dict(parse_qsl(query)).get("benchmark", benchmark))
        if kind in seen or path == "/download" or (path in ("/", "/evaluations") and benchmark):
            continue
        seen.add(kind)
        show(page, address)
        width, title, foreign, links = page.evaluate("""[
            document.documentElement.scrollWidth,
            document.title,
            document.querySelectorAll("main :is(script, img)").length,
            [...document.querySelectorAll("a[href^='/']")].map(it => it.getAttribute("href")),
        ]""")
        assert (width, title.endswith(" · Steelyard"), foreign) == (390, True, 0), address
        waiting += [(link, benchmark) for link in links if benchmark or "?id=" not in link]
    suites = ["doubling", "hostile", "mine", "heavy-cachegrind", "suite-quick"]
    pairs = ["corpus-static", "corpus-check", "corpus-questions"]
    for name in *suites, *pairs, "tasks-completion-python-javascript":
        paths = {path for path, benchmark in seen if benchmark == f"{name}@1"}
        assert paths >= {"/leaderboard", "/history", "/evaluation", "/item"}, name
        assert name not in suites or paths >= {"/comparison", "/item-pair"}, name


def test_a_number_is_two_clicks_from_the_item_behind_it(page):
    show(page, "/leaderboard?benchmark=doubling")
    assert [row[:4] for row in rows(page)] == [
        ["1", "careful@1", "0.95", "0.863 to 0.9829"],
        ["2", "hasty@1", "0.6667", "0.5406 to 0.7727"],
    ]
    follow(page, "0.6667")
    assert column(page, "Items")[:2] == ["n40", "n41"]
    follow(page, "n40")
    assert [code(page, name) for name in ("Input", "Reference", "Output")] == ["40", "80", "81"]


def test_a_comparison_leads_to_the_two_outputs(page, results):
    show(page, f"/comparison?old={results.careful}&new={results.hasty}")
    expect(page.locator(".verdict")).to_have_text("✗ Regression in accuracy, mean_error")
    accuracy = rows(page)[0]
    assert accuracy[:5] == ["accuracy", "✗ worse", "0.95", "0.6667", "-0.2833"]
    assert accuracy[-2:] == ["20", "3"]
    follow(page, "3")
    assert column(page, "Items that changed") == ["n0", "n1", "n2"]
    follow(page, "n2")
    assert page.locator(".beside").first.locator("code").all_inner_texts() == ["5", "4"]


def test_items_are_searched_filtered_sorted_and_paged(page, results):
    show(page, start := f"/evaluation?id={results.hasty}")
    assert [row[:3] for row in rows(page, "By tag")] == [
        ["even", "30", "0.6667"],
        ["odd", "30", "0.6667"],
    ]
    follow(page, "Last")
    assert column(page, "Items") == [f"n{n}" for n in range(50, 60)]
    page.get_by_label("Search").fill("N4")
    page.locator("[name=outcome]").select_option("wrong")
    page.locator("select[name=tag]").select_option("odd")
    follow(page, "Filter", "button")
    assert column(page, "Items") == ["n41", "n43", "n45", "n47", "n49"]
    follow(page, "error")
    follow(page, "error ↑")
    assert column(page, "Items", 3) == ["10", "8", "6", "4", "2"]
    show(page, start)
    follow(page, "exception")
    follow(page, "n59")
    assert "ValueError: too large" in code(page, "The candidate failed: exception")


def test_text_beyond_ascii_is_found_and_legible(page, results):
    show(page, f"/evaluation?id={results.echo}&text=你好")
    [row] = rows(page, "Items")
    assert (row[0], row[-1]) == ("greeting", '"Grüße 你好"')


def test_the_keyboard_reaches_the_content_and_both_schemes_differ(page):
    show(page, "/leaderboard?benchmark=doubling")
    for key in "Tab", "Enter", "Tab", "Tab", "Tab":
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("History of doubling@1")
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 248, 250)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 28)")


def test_history_marks_real_changes_but_not_a_metric_that_a_run_lacks(page):
    show(page, "/history?benchmark=doubling")
    assert [row[-2:] for row in rows(page)] == [["-0.2833", "✗ worse"], ["-", ""]]
    show(page, "/history?benchmark=suite-quick")
    assert column(page, "Table", -1) == ["✗ worse: a/copy-v", ""]
    show(page, "/history?benchmark=mine&metric=plus+pass@2")
    assert (column(page, "Table", 1), page.locator(".verdict").count()) == (["two_samples@1"], 0)
    expect(page.locator("main")).to_contain_text("for lack of plus pass@2: 1 evaluation")


def test_code_has_its_curve_and_its_failing_test(page, results):
    show(page, f"/evaluation?id={results.two_samples}")
    shares = [[cell.split()[0] for cell in row] for row in rows(page, "pass@k")]
    assert shares == [["pass@1", "0.6667", "0.5"], ["pass@2", "1", "0.6667"]]
    assert page.locator(".plot > svg .dot").count() == 4
    follow(page, "T/1")
    follow(page, "Trial 1")
    assert [code(page, name) for name in ("Arguments", "Expected", "Got")] == ["(4,)", "8", "6"]
    assert page.locator("code .k", has_text="return").count() == 2


def test_efficiency_has_win_rates_and_clusters(page, results):
    show(page, "/leaderboard?benchmark=heavy-cachegrind")
    assert rows(page, "Win rates") == [
        ["linear@1", "-", "100.0%", "100.0%"],
        ["sorting@1", "0.0%", "-", "100.0%"],
        ["quadratic@1", "0.0%", "0.0%", "-"],
    ]
    show(page, f"/item?id={results.sorting}&position=0")
    clusters = [row[2:] for row in rows(page, "Among the efficiency clusters")]
    assert clusters[:3] == [["100", "0", ""], ["80", "1", "this sample"], ["30", "0", ""]]


def test_programs_show_each_run_and_their_gate(page, results):
    show(page, f"/evaluation?id={results.against}")
    [reference, change] = rows(page, "Against the other toolchain")
    assert reference[0] == "a/reference"
    assert (change[0], change[-1]) == ("a/copy-v", "REGRESSION")
    assert page.locator(".plot > svg .dot").count() == 20


def test_pairs_show_both_languages(page, results):
    show(page, f"/evaluation?id={results.tasks}")
    assert rows(page, "Ratios by category")[0][:5] == ["All tasks", "2", "1", "0.7", "1.429"]
    show(page, f"/evaluation?id={results.questions}")
    assert rows(page, "Accuracy by category")[0][1:5] == ["3", "1", "0.6667", "+0.3333"]
    show(page, f"/evaluation?id={results.static}")
    assert rows(page, "Ratios by category")[-1] == ["Pairs", "2", "1"]
    show(page, f"/item?id={results.check}&position=2")
    expect(page.locator("main")).to_contain_text("The sides differ in f")


def test_hostile_text_is_shown_as_it_is_and_an_artifact_is_only_saved(page, url, results):
    show(page, f"/item?id={results.echo}&position=0")
    assert page.locator("h1").inner_text() == MARKUP
    assert code(page, "Output") == code(page, "Evidence") == rf"{MARKUP} \x1b[31m\x00\ud800"
    link = page.get_by_role("link", name="results/page.html")
    with page.expect_download() as saving:
        link.click()
    assert saving.value.suggested_filename == "page.html"
    assert saving.value.path().read_text() == "<script>document.title='owned'</script>"
    _, headers, _ = get(url, link.get_attribute("href"))
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"
    _, _, trial = get(url, f"/download?id={results.echo}&trial=0")
    digest = sha256(saving.value.path().read_bytes()).hexdigest()
    assert json.loads(trial)["candidate"]["artifacts"] == {"results/page.html": digest}
    assert str(results.folder) not in trial


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:1", 200), ("x.invalid", 400), ("127.0.0.1.x.invalid", 400)]
)
def test_only_its_own_host_names_are_answered(url, host, status):
    assert get(url, "/", Host=host)[0] == status


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_of_the_machine_is_refused(url):
    ask = (
        "import sys, urllib.request as r; "
        "r.urlopen(r.Request(sys.argv[1], headers={'X-Forwarded-For': '127.0.0.2'}))"
    )
    as_nobody = [sys.executable, ROOT / "tests/support/ordinary_user.py", sys.executable]
    done = subprocess.run([*as_nobody, "-c", ask, url], capture_output=True, text=True)
    assert "HTTP Error 403" in done.stderr


@pytest.mark.parametrize(
    ("address", "status", "said"),
    [
        ("/nothing", 404, "Not Found"),
        ("/evaluation", 404, "not one of a page"),
        ("/evaluation?id=%00", 404, "not one of a page"),
        ("/evaluation?id=<b>", 404, "no evaluation &#39;&lt;b&gt;"),
        ("/evaluation?id={folder}/quick.json", 404, "no evaluation"),
        ("/evaluation?id={hasty}&page=999&sort=-&text=%25", 200, "No item matches"),
        ("/item?id={hasty}&position=60", 404, "no item at that position"),
        ("/item?id={hasty}&position=0&repeat=2", 404, "only 2 trials"),
        ("/leaderboard?benchmark=doubling&metric=x", 404, "Choose from accuracy"),
        ("/comparison?old={hasty}&new={single}", 404, "different benchmarks"),
        ("/comparison?old={undeclared_old}&new={undeclared_new}", 200, "declares no metric"),
        ("/download?id={echo}&trial=0&stage=candidate&name=../x", 404, "no artifact"),
        ("/download?id={echo}&trial=9", 404, "no answer"),
    ],
)
def test_an_odd_address_is_explained(url, results, address, status, said):
    found, _, text = get(url, address.format(**vars(results)))
    assert (found, said in text) == (status, True)


def test_an_evaluation_is_followed_as_it_runs_is_killed_resumes_and_is_deleted(
    page, url, results, tmp_path, monkeypatch
):
    monkeypatch.setenv("GO_FILE", str(tmp_path / "go"))
    own = results.folder / "own.py"
    command = [*STEELYARD, "run", f"{own}:live", f"--candidate={own}:waiting"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
        try:
            wait_until(lambda: "waiting@1" in get(url, "/")[2])
            page.goto("/")
            page.get_by_role("link", name="waiting@1").first.click()
            expect(page.locator(".progress")).to_contain_text(" of 12 trials finished")
            assert page.locator("main[data-live]").count() == 1
        finally:
            running.kill()
    expect(page.locator(".warning")).to_contain_text("so it has no score. It was killed.")
    id = page.url.partition("=")[2]
    assert "is incomplete" in get(url, f"/comparison?old={id}&new={id}")[2]
    resuming = [*STEELYARD, "benchmark", "resume", id]
    with subprocess.Popen(resuming, stdout=subprocess.DEVNULL) as running:
        try:
            wait_until(lambda: "data-live" in get(url, f"/evaluation?id={id}")[2])
            page.reload()
        finally:
            (tmp_path / "go").touch()
    expect(page.locator(".tiles b")).to_have_text(["1", "0"])
    show(page, "/leaderboard?benchmark=live")
    steelyard("benchmark", "delete", id)
    assert get(url, f"/evaluation?id={id}")[0] == 404
    assert "no complete evaluation" in get(url, "/leaderboard?benchmark=live")[2]
