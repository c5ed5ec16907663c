"""Who may do what on a server, and what it refuses from anyone."""

import http.client
import json
import os
import stat
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest
from support.commands import ROOT, steelyard, steelyard_json, wait_until
from support.team import Team
from support.viewer import chromium

from steelyard.report.pages.addresses import ADDRESSES
from steelyard.server.limits import (
    MAX_ARTIFACT_BYTES,
    MAX_BODY_BYTES,
    MAX_CALLS_OF_A_STRANGER,
    MAX_NESTING,
)

EXAMPLE = ROOT / "examples/numbers/doubling.py"
ROLES = {
    "read": {"read"},
    "publish": {"read", "publish"},
    "worker": {"worker"},
    "administer": {"read", "publish", "worker", "administer"},
}
# Written out, so that a new route fails here until someone has said who may use it.
NEEDS = {
    "publish": "AddDataset Cancel Submit Rescore Resume AddAnswers FindMissing RunErrand "
    "PutArtifact PutArtifacts",
    "administer": "Delete ListTokens CreateToken RevokeToken",
    "worker": "Join",
    "any": "WhoAmI",
    "read": "ListBenchmarks ListDatasets ShowDataset GetStatus GetEvidence Export Open Compare "
    "Rank WriteReport GetProgress GetEvaluation GetTrials GetSummaries GetPublished ListWorkers "
    "GetArtifact GetOutput",
}


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Team(tmp_path_factory.mktemp("access")) as team:
        team.worker("cpu-1", "--slots=1")
        run = "run", f"{EXAMPLE}:benchmark", f"--candidate={EXAMPLE}:by_ratio"
        team.evaluation = steelyard_json(*run, f"--config={team.config}")["evaluation"]
        yield team


def routes(team):
    """Each one's method, path and least role."""
    role_of = {name: role for role, names in NEEDS.items() for name in names.split()}
    for path, methods in team.client().get("/openapi.json").json()["paths"].items():
        for method in methods.keys() - {"parameters"} if path != "/health" else ():
            yield method, path.format(digest="0" * 64), role_of[methods[method]["operationId"]]
    yield from (("get", path, "read") for path in ADDRESSES)
    yield "post", "/logout", "read"


def test_every_route_needs_a_valid_token_of_its_role(team):
    revoked, expired = team.token("gone", "administer"), team.token("old", "administer", days=1e-6)
    team.http.post("/api/tokens/revoke", json={"name": "gone"}).raise_for_status()
    wait_until(lambda: not team.client(expired).get("/api/me").is_success)
    strangers = [team.client(each) for each in (None, "sy_unknown", revoked, expired)]
    members = {role: team.client(team.token(f"a-{role}", role)) for role in ROLES}
    for method, path, needed in routes(team):
        assert [each.request(method, path).status_code for each in strangers] == [401] * 4, path
        for role, client in members.items():
            allowed = needed == "any" or needed in ROLES[role]
            status = client.request(method, path).status_code
            assert status in (200, 303, 400, 404) if allowed else status == 403, (role, path)


def test_only_health_login_assets_and_the_description_are_public(team):
    public = ["/health", "/login", "/openapi.json", "/assets/style.css", "/assets/icon.svg"]
    assert {team.client().get(path).status_code for path in public} == {200}
    assert {team.client().get(path).status_code for path in ("/docs", "/redoc")} == {404}
    assert team.client().get("/health", headers={"Host": "example.com"}).status_code == 400


def test_logging_in_opens_the_pages_and_nothing_else(team):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{team.url}/evaluation?id={team.evaluation}")
        for token in "wrong", team.token("viewer", "read"):
            assert page.title().startswith("Log in")
            page.get_by_label("Token").fill(token)
            with page.expect_navigation():
                page.get_by_role("button", name="Log in").click()
        with page.expect_navigation():
            page.get_by_role("link", name="q2").click()
        assert "cpu-1" in page.inner_text("main")
        (cookie,) = page.context.cookies()
        assert cookie["httpOnly"]
        assert token not in cookie["value"]
        assert page.request.get(f"{team.url}/api/benchmarks").status == 401
        team.http.post("/api/tokens/revoke", json={"name": "viewer"})
        assert page.reload().status == 401


@pytest.mark.parametrize("onward", ["//example.com", "/\\example.com", "https://example.com"])
def test_logging_in_never_leads_to_another_site(team, onward):
    form = {"token": json.loads(team.config.read_text())["token"], "next": onward}
    place = team.client().post("/login", data=form).headers["location"]
    assert place[0] == "/" != place[1] != "\\"


def test_a_saved_login_is_private_and_decides_where_commands_run(team, home):
    token = team.token("ann", "read")
    assert "not known" in steelyard("login", team.url, "--token=sy_x", status=2).stderr
    assert "in the clear" in steelyard("login", "http://example.com", "--token=x", status=2).stderr
    steelyard("login", f"{team.url}/login?next=/", STEELYARD_TOKEN=f'"Bearer {token}"')
    assert {stat.S_IMODE(each.stat().st_mode) for each in (home / "client.json", team.config)} == {
        0o600
    }
    there, here = steelyard("benchmark", "list"), steelyard("benchmark", "list", "--local")
    assert (there.stderr, here.stderr) == (f"On the server {team.url}\n", "On this machine\n")
    assert ("doubling@1" in there.stdout, "doubling@1" in here.stdout) == (True, False)
    assert "needs the role administer" in steelyard("token", "list", status=2).stderr
    # A request is logged after its answer, and the worker makes some too.
    refused = {"event": "request", "path": "/api/tokens", "token": "ann", "status": 403}
    wait_until(lambda: team.server.events(**refused))
    assert token not in team.server.log.read_text() + team.server.out.read_text()


def test_a_server_off_loopback_needs_tls(home):
    assert "--behind-proxy" in steelyard("serve", "--host=192.0.2.1", status=2).stderr


def test_oversized_and_false_bodies_are_refused(team):
    streamed = (b" " * (1 << 20) for _ in range((MAX_BODY_BYTES >> 20) + 1))
    assert team.http.post("/api/comparisons", content=streamed).status_code == 413
    for depth in MAX_NESTING + 2, 100_000:
        refusal = team.http.post("/api/comparisons", content=b"[" * depth + b"]" * depth)
        assert (refusal.status_code, f"{MAX_NESTING} levels" in refusal.text) == (400, True)
    assert team.client().post("/login", content=b"x" * 20_000).status_code == 413
    assert team.http.put(f"/api/artifacts/{'0' * 64}", content=b"other").status_code == 400
    assert team.http.get(f"/api/artifacts/{'0' * 64}").status_code == 400

    host = http.client.HTTPConnection(team.url.removeprefix("http://"))
    claim = {
        "Content-Length": str(MAX_ARTIFACT_BYTES + 1),
        "Authorization": team.http.headers["Authorization"],
    }
    host.request("PUT", f"/api/artifacts/{'0' * 64}", headers=claim)
    assert host.getresponse().status == 413


def test_a_flood_is_refused_and_keeps_no_member_out(team):
    stranger, proxied = team.client(), {"X-Forwarded-For": "192.0.2.7"}
    answers = (stranger.get("/api/me", headers=proxied) for _ in range(3 * MAX_CALLS_OF_A_STRANGER))
    refusal = next(each for each in answers if each.status_code != 401)
    assert (refusal.status_code, int(refusal.headers["retry-after"]) > 0) == (429, True)
    assert team.http.get("/api/me", headers=proxied).is_success


@pytest.mark.parametrize("path", ["../outside", "/etc/outside", "a/../../outside"])
def test_an_archive_with_a_path_that_leaves_its_folder_is_refused(team, path):
    archive = json.dumps({"name": "suite", "files": {path: ["0" * 64, False]}}).encode()
    team.http.put(f"/api/artifacts/{(digest := sha256(archive).hexdigest())}", content=archive)
    errand = {
        "function": "steelyard.suites.programs.lining_up:line_up",
        "argument": f'"steelyard-folder:{digest}"',
    }
    refusal = team.http.post("/api/errands", json=errand)
    assert (refusal.status_code, "leaves its folder" in refusal.text) == (400, True)


def test_a_reference_never_names_a_file_of_the_servers(team, tmp_path):
    steelyard(
        "benchmark",
        "export",
        team.evaluation,
        f"--output={tmp_path}/e.json",
        f"--config={team.config}",
    )
    asked = {"old": f"{tmp_path}/e.json", "new": team.evaluation}
    assert "There is no evaluation" in team.http.post("/api/comparisons", json=asked).text


def test_schemathesis_finds_no_server_error(team, tmp_path):
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{team.url}/openapi.json", f"--checks={checks}", "--seed=1"),
        *("--phases=fuzzing", f"--max-examples={os.environ.get('EXAMPLES', 8)}", "--no-shrink"),
        *("--suppress-health-check=all", "--request-timeout=120"),
        # These take no input. From them it would learn its token's name, and revoke it.
        "--exclude-operation-id-regex=ListTokens|WhoAmI",
        f"--header=Authorization: Bearer {(token := team.token('fuzzer', 'administer'))}",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert team.server.events(event="fault") == []
    assert team.client(token).get("/api/me").is_success
