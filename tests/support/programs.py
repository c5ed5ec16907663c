"""Small suites of shell scripts, whose speed and output a test controls."""

import json
import shutil

import pytest

TOOLCHAINS = """
[sh]
extensions = [".sh"]
run = "sh {source}"

# A compiler that copies, and notes each build.
[copy]
build = ["sh", "{here}/compile.sh", "{source}", "{output}"]
version = "echo copy 1.0"
dump.ir = "sed s/echo/print/ {source}"
"""
COMPILER = """echo "$1" >> "$(dirname "$0")/builds.log"
grep BROKEN "$1" >&2 && exit 1
{ echo '#!/bin/sh'; cat "$1"; } > "$2" && chmod +x "$2"
"""
ECHO = 'echo "size $1"'


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"{missing} must be installed")


def write_suite(folder):
    folder.mkdir(exist_ok=True)
    (folder / "toolchains.toml").write_text(TOOLCHAINS)
    (folder / "compile.sh").write_text(COMPILER)
    return folder


def write_benchmark(suite, name, variants, reference=ECHO, /, **fields):
    """Each variant is a script, built by `copy`. The check size is 1, and the quick size 2."""
    (folder := suite / name).mkdir(exist_ok=True)
    (folder / "reference.sh").write_text(reference)
    (folder / "expected.txt").write_text("size 1\n")
    for variant, script in variants.items():
        (folder / f"{variant}.src").write_text(script)
    manifest = {
        "reference": {"file": "reference.sh"},
        "check": {"size": 1, "expected": "expected.txt"},
        "sizes": {"quick": 2, "full": 3},
        "copy": [{"variant": variant, "file": f"{variant}.src"} for variant in variants],
        **fields,
    }
    (folder / "benchmark.json").write_text(json.dumps(manifest))
    return folder
