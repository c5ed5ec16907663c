"""The Python examples in the docs run."""

import re
import subprocess
import sys

import pytest
from support.commands import ROOT


@pytest.mark.parametrize("page", ["benchmarks", "comparing", "datasets", "judge", "reports"])
def test_a_pages_examples_run(page, tmp_path, home):
    if page == "judge" and sys.platform != "linux":
        pytest.skip("the judge needs Linux")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert blocks
    (script := tmp_path / "page.py").write_text("\n".join(blocks))
    subprocess.run([sys.executable, script], check=True, cwd=ROOT)
