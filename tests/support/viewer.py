"""Runs the real viewer, and a real browser on it."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from support.commands import STEELYARD


@contextmanager
def viewer(*flags, **options):
    """Yields its URL, without the last slash."""
    command = [*STEELYARD, "view", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium must be installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser
        browser.close()
