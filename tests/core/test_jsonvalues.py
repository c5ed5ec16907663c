import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from steelyard.core.jsonvalues import from_json, to_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(VALUES, st.booleans())
@example([10**400, -(2**64), 2**63, -0.0, 5e-324, 1.0, "\ud800", "\0"], False)
@example([10**400, -(2**64), 2**63, -0.0, 5e-324, 1.0], True)
def test_a_value_is_read_as_the_standard_library_reads_it(value, escaped):
    text = to_json(value) if escaped else json.dumps(value, ensure_ascii=False)
    assert ascii(from_json(text)) == ascii(json.loads(text))


@pytest.mark.parametrize("text", ["", "[1,]", "{} {}"])
def test_what_is_not_json_is_a_value_error(text):
    with pytest.raises(json.JSONDecodeError):
        from_json(text)
