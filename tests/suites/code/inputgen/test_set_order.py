import pytest
from support.tasks import program

from steelyard.suites.code.inputgen.set_order import with_sets_reversed

PRELUDE = "from __future__ import annotations\nimport collections, functools, heapq"


def outputs(body):
    source = program(body, PRELUDE)
    for each in source, with_sets_reversed(source):
        exec(each, module := {})
        yield module["f"]([1, 2, 3])


@pytest.mark.parametrize(
    "body",
    [
        "return list(set(x))",
        "return [each for each in frozenset(x) - {9}]",
        "return set(x).pop()",
        "a, b, c = {*x}\nreturn a",
        "return functools.reduce(lambda a, b: a - b, set(x).union([7]))",
        "return heapq.nlargest(2, set(x), key=bool)",
        "d = collections.defaultdict(set)\nd[0].update(x)\nreturn [*d[0]]",
        "return str(set(x))",
    ],
)
def test_an_output_that_follows_the_order_changes(body):
    forward, backward = outputs(body)
    assert forward != backward


@pytest.mark.parametrize(
    "body",
    [
        "return sorted(set(x)), set(x), str({1}), isinstance(set(x), set)",
        "seen = set()\n(lambda it: it.add(1))(seen)\n{0: seen}.get(0).add(2)\nreturn len(seen)",
        "left, total = set(x), 0\nwhile left: total += left.pop()\nreturn total",
        "match len(set(x)):\n    case 1 - 2j: return 0\nreturn 1",
    ],
)
def test_any_other_output_stays(body):
    forward, backward = outputs(body)
    assert forward == backward
