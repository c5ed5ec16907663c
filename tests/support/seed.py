"""The example file of the first seed, whose line ends were lost when it was saved."""

import re

from support.commands import shared


def seed_example():
    """Its source, with only the import line changed."""
    (path,) = shared("seeds").glob("000_*.txt")
    text = path.read_text().replace("\xa0", " ")
    code = text[text.index('"""Two small') : text.index("4. Inspect results")]
    code = re.sub(r"(?<=\S)( {4,})", r"\n\1", code)
    code = re.sub(r"(?<=[a-z])(import math|from pathlib)", r"\n\1", code)
    return code.replace("from chemistry_compute.benchmarks import", "from steelyard import")
