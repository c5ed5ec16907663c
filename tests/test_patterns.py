import re
from pathlib import Path

import steelyard

POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as in Debian 12, `(?:ab?c)*+` matches all of `aca`. Write `(?>(?:ab?c)*)`."""
    package = Path(steelyard.__file__).parent
    files = [*package.rglob("*.py"), *package.rglob("*.toml")]
    assert files
    assert [path for path in files if POSSESSIVE_GROUP.search(path.read_text("utf-8"))] == []
