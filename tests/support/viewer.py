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


@contextmanager
def watched_page(browser, origin, **options):
    """Fails on any error in the console, any dialog, and any request beyond the `origin`."""
    faults = []

    def note_request(request):
        if not request.url.startswith(origin):
            faults.append(request.url)

    with browser.new_context(**options) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", note_request)
        yield page
    assert not faults, faults
