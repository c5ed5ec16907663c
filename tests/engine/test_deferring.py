import ast

import pytest

from steelyard.engine.deferring import deferrable

HEAD = "import steelyard as sy\nfrom steelyard import Dataset, Item, load_dataset\nLIMIT = 3\n"
ITEMS = "items = [Item(n, n) for n in range(LIMIT)]"


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (f"{ITEMS}\ndata = Dataset('d', items)\ndef f(n): return LIMIT", [1, 2]),
        ("items = []\nfor n in range(3): items.append(sy.Item(n, n))\ndef f(x): return x", [2]),
        ("def rows(): return load_dataset('a.csv')\ndata = rows()\nprint(data)", [2, 3]),
        (f"{ITEMS}\ndef f(x): return items[x]", []),
        (f"{ITEMS}\nsize = len(items)\ndef f(x): return size", []),
        (f"{ITEMS}\ndata = Dataset('d', items)\ndef f(x): return len(items)", [2]),
        ("seen = {}\nfor n in 1, 2: seen[n] = Item(n, n)\ndef f(x): return seen[x]", []),
        ("seen = []\nitem = Item(seen.append(1), 1)\ndef f(x): return seen", []),
        ("def rows():\n global K\n K = 2\n return Item(1, 1)\nitem = rows()\ndef f(x): K", []),
        (f"import model\n{ITEMS}\nmodel.fit(items)", []),
        (f"from model import fit\n{ITEMS}\nloss = fit(items)", []),
        (f"{ITEMS}\ndef f(x): return globals()[x]", []),
    ],
)
def test_only_what_no_program_can_need_is_left_out(body, lines):
    assert [each.lineno - 3 for each in deferrable(ast.parse(HEAD + body))] == lines
