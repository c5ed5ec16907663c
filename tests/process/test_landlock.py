import subprocess
import sys

from support.tasks import needs_linux

READ_EACH = """
import sys, tempfile
from pathlib import Path
packages = sys.argv[1]
sys.path.append(packages)
from steelyard.process.landlock import ruleset
ruleset(Path(sys.argv[2]), [packages + "/data/tasks.jsonl"]).restrict()
for name in sys.argv[3:]:
    try:
        print(open(f"{packages}/{name}").read())
    except PermissionError:
        print("refused")
"""


@needs_linux
def test_answers_stay_hidden_among_readable_packages(tmp_path):
    names = ["module.py", "data/other.txt", "data/tasks.jsonl", "human_eval/answers.jsonl"]
    packages = tmp_path / "site-packages"
    for name in names:
        (packages / name).parent.mkdir(parents=True, exist_ok=True)
        (packages / name).write_text("read")
    (tmp_path / "scratch").mkdir()
    command = [sys.executable, "-c", READ_EACH, packages, tmp_path / "scratch", *names]
    printed = subprocess.check_output(command, text=True)
    assert printed.split() == ["read", "read", "refused", "refused"]
