import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.errors import InputError
from steelyard.store import rows
from steelyard.store.rows import read_rows

ROWS = [{"id": 1, "text": "é\u2028\r\n"}, {"id": 2, "text": "x" * 200_000}, {"id": 3, "text": None}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FORMS = {
    "clean": LINES.encode(),
    "byte order mark": LINES.encode("utf-8-sig"),
    "joined files with marks": LINES.replace("\n{", "\n\ufeff{").encode(),
    "UTF-16": LINES.encode("utf-16"),
    "CRLF": LINES.replace("\n", "\r\n").encode(),
    "CR": LINES.replace("\n", "\r").encode(),
    "blank lines": ("\n \n" + LINES.replace("\n", "\n\t\n")).encode(),
    "no last line end": LINES.rstrip().encode(),
    "gzip": gzip.compress(LINES.encode("utf-8-sig")),
    "array": json.dumps(ROWS).encode(),
    "indented array": json.dumps(ROWS, indent=2).encode(),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
}


def read(tmp_path, content):
    (path := tmp_path / "rows.jsonl").write_bytes(content)
    return [row.fields for row in read_rows(path)]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"a": 1}\n\n\r\n{"a": }\n{"a": 2}\n', "line 4: this is not valid JSON"),
        (b'{"a": 1}\n{"a": 1\n{"a": 2}\n', "line 2: this is not valid JSON"),
        (b'{"a": 1}\n{"a":\n\n{"a": 2}\n{"a": 3}\n', "line 2: this is not valid JSON"),
        (b'{"a": 1}\n{\n{"a": 2}\n', "line 2: this is not valid JSON"),
        (b'{"a": 1}\n{"a": "cut', "line 2: this is not valid JSON"),
        (b'[\n {\n  "a": 1\n },\n {\n  "a": 1,\n  "b" 2\n }\n]', "line 7: this is not valid JSON"),
        (b'[{"a": 1}\n{"a": 2}]', "line 2: the array needs a comma"),
        (b'{"a": 1}\n"text"\n', "line 2: a row must be a JSON object"),
        (b'Results of run 3\n{"a": 1}\n', "line 1: a row must be a JSON object"),
        (b'{"a": 1}\n{"a": "caf\xe9"}\n', "line 2: the text is not UTF-8"),
        (b'{"a": ' + b"[" * 100_000 + b"\n", "line 1: the row is nested"),
        (b'{"a": ' + b"9" * 5000 + b"}\n", "line 1: a number has more than"),
        (gzip.compress(LINES.encode())[:-20], "cut short or damaged"),
        (LINES.encode() * 3 + b"{oops}\n", "line 10: this is not valid JSON"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_true_line(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_an_endless_row_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROW_CHARACTERS", 100_000)
    with pytest.raises(InputError, match="line 2: the row is over the limit"):
        read(tmp_path, b'{}\n{"a": "' + b"x" * 1_000_000)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(values, max_size=4), st.integers(1, 9), st.sampled_from([None, 1]), st.booleans())
def test_rows_do_not_depend_on_where_blocks_end(tmp_path_factory, found, block, indent, as_array):
    expected = [{"v": value} for value in found]
    parts = [expected] if as_array else expected
    text = "\n".join(json.dumps(part, indent=indent) for part in parts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "_BLOCK_CHARACTERS", block)
        assert read(tmp_path_factory.getbasetemp(), text.encode()) == expected
