import importlib
import sys
import textwrap

import pytest


@pytest.fixture
def module(tmp_path, home, monkeypatch):
    """Writes a user's module and imports it afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(*parts, name="jobs"):
        (tmp_path / f"{name}.py").write_text("\n".join(map(textwrap.dedent, parts)))
        names.add(name)
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    yield write
    for name in names:
        sys.modules.pop(name, None)
