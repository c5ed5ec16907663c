import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-skip",
        action="store_true",
        help="fail a skipped test, unless its reason starts with 'no hardware'",
    )


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--fail-on-skip"):
        reason = str(report.longrepr[2]).removeprefix("Skipped: ")
        if not reason.startswith("no hardware"):
            report.outcome, report.longrepr = "failed", f"Skipping is not allowed here: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.fixture(scope="session", autouse=True)
def session_home(tmp_path_factory):
    """Tests that need no empty store share this one, and so its expected outputs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("EVALPLUS_", "STEELYARD_")) or name.endswith("_OVERRIDE_PATH"):
                patch.delenv(name)
        patch.setenv("STEELYARD_HOME", str(folder := tmp_path_factory.mktemp("home")))
        # No test may reach past loopback. Nothing listens on port 9.
        patch.setenv("STEELYARD_RELEASE_HOST", "http://127.0.0.1:9")
        patch.setenv("NO_PROXY", "127.0.0.1")
        yield folder


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("STEELYARD_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
