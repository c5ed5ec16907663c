import subprocess
import sys
import tempfile

from steelyard.process.scratch import Scratch

ABANDON = """
import os
from steelyard.process.scratch import Scratch
scratch = Scratch()
(scratch.path / "left").write_text("behind")
print(scratch.path, flush=True)
os._exit(0)
"""


def test_an_abandoned_folder_is_swept_and_a_live_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    live = Scratch()
    subprocess.run([sys.executable, "-c", ABANDON], check=True)
    assert len(list(tmp_path.iterdir())) == 2
    Scratch().close()
    assert list(tmp_path.iterdir()) == [live.path]


def test_emptying_follows_no_link(tmp_path):
    (tmp_path / "precious").write_text("kept")
    scratch = Scratch()
    (scratch.path / "inner").mkdir()
    for link in "link", "inner/link":
        (scratch.path / link).symlink_to(tmp_path)
    scratch.close()
    assert not scratch.path.exists()
    assert (tmp_path / "precious").read_text() == "kept"
