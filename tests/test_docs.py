"""The docs' Python examples run, their links lead somewhere, and their commands exist."""

import re
import subprocess
import sys

import pytest
import typer.main
from support.commands import ROOT

from steelyard.cli import app

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def commands(command=None, words=()):
    command = command or typer.main.get_command(app)
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    inner = (commands(each, (*words, name)) for name, each in command.commands.items())
    return {name: each for found in inner for name, each in found.items()}


def test_the_reference_lists_every_command_and_no_other():
    table = (ROOT / "docs/commands.md").read_text().partition("\n## ")[0]
    assert set(re.findall(r"^\| `([a-z ]+?)(?: [A-Z].*?)?` \|", table, re.MULTILINE)) == set(
        commands()
    )


def test_every_command_line_has_a_real_command_and_real_flags():
    known, seen = commands(), 0
    for page in PAGES:
        blocks = "\n".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
        for line in re.findall(r"^steelyard ([^#\n]*)", blocks.replace("\\\n", ""), re.MULTILINE):
            words, seen = re.sub(r"'[^']*'", "", line).split(), seen + 1
            command = known.get(words[0]) or known[" ".join(words[:2])]
            flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
            assert {w.partition("=")[0] for w in words if w.startswith("--")} <= flags, (
                page.name,
                line,
            )
    assert seen > 40


def test_every_link_leads_to_a_file_and_a_heading():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            slugs = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
            assert anchor in slugs, (page.name, file, anchor)


@pytest.mark.parametrize("page", ["benchmarks", "comparing", "datasets", "judge", "reports"])
def test_a_pages_examples_run(page, tmp_path, home):
    if page == "judge" and sys.platform != "linux":
        pytest.skip("the judge needs Linux")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert blocks
    (script := tmp_path / "page.py").write_text("\n".join(blocks))
    subprocess.run([sys.executable, script], check=True, cwd=ROOT)
