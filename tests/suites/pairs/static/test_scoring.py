from math import log2

import pytest

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.pairs.language import Language, Languages
from steelyard.suites.pairs.static.factors import METRICS, Tables
from steelyard.suites.pairs.static.scoring import Scorer, count_tokens

CALOR = """\
§M{m001:Halves}
  §F{f001:Half:pub} (i32:n) -> i32
    §E{cw,fs:r}
    §Q (>= n 0)
    §R (/ n 2)
"""
CSHARP = """\
namespace Halves {
    class Halving {
        public int Half(int n) {
            if (n < 0) throw new ArgumentException();
            else return n / 2 + Half(0);
        }
    }
}
"""
ALIKE = {
    "python": """\
def total(items):
    if len(items) == 0:
        raise ValueError("empty")
    result = 0
    for item in items:
        result += item
    return result
""",
    "javascript": """\
function total(items) {
  if (items.length === 0) throw new Error("empty");
  let result = 0;
  for (const item of items) result += item;
  return result;
}
""",
    "rust": """\
fn total(items: &[i64]) -> i64 {
    if items.len() == 0 { panic!("empty"); }
    let mut result = 0;
    for item in items { result += item; }
    result
}
""",
}


def scores(*sides):
    known = Languages(Home())
    first, second = (Scorer(Tables(known.get(name)), text) for name, text in sides)
    return first.scores(list(METRICS), second), second.scores(list(METRICS), first)


def test_marks_and_symbols_are_tokens_of_their_own():
    assert count_tokens("§R a_b→größe 12.5") == 10


def test_calor_and_csharp_get_the_scores_that_their_rules_give():
    calor, csharp = scores(("calor", CALOR), ("csharp", CSHARP))
    assert calor == pytest.approx(
        {
            "TokenEconomics": (count_tokens(CALOR) * len("".join(CALOR.split())) * 6) ** (1 / 3),
            "GenerationAccuracy": 1,
            "Comprehension": (4 * 0.15 + 0.1) / 3 + 0.1 * log2(5) / 3 + 0.04 + 0.05,
            "EditPrecision": 0.4 * 0.95 + 0.6 * (1 + 1 + 0.8 * 1.2 + 0.75 * 1.2) / 4,
            "ErrorDetection": 0.65,
            # Two of its five markers become three tokens from two.
            "InformationDensity": 10 / (count_tokens(CALOR) + 2),
            "RefactoringStability": 0.3 + 0.125 + 0.2 + 0.125,
            "Correctness": 0.8,
        }
    )
    assert csharp == pytest.approx(
        {
            "TokenEconomics": (count_tokens(CSHARP) * len("".join(CSHARP.split())) * 9) ** (1 / 3),
            "GenerationAccuracy": 0.97,
            "Comprehension": (0.15 + 0.1 + 0.1 + 0.05) / 3 + 0.1 * log2(3) / 3,
            "EditPrecision": 0.4 * 0.85 + 0.6 * 0.7 * (0.6 + 0.7 + 0.55 + 0.65) / 4,
            "ErrorDetection": 0.35,
            "InformationDensity": 12 / count_tokens(CSHARP),
            "RefactoringStability": 0.12 + 0.175 + 0.2 * 0.85 + 0.075,
            "Correctness": 0.6,
        }
    )


def test_an_edit_that_one_side_invites_is_scored_on_both():
    looping = CSHARP.replace("if (", "for (;;) if (")
    without, with_loop = (scores(("calor", CALOR), ("csharp", b))[0] for b in (CSHARP, looping))
    assert without["EditPrecision"] - with_loop["EditPrecision"] == pytest.approx(
        0.6 * (3.86 / 4 - 4.26 / 5)
    )


def test_csharp_that_does_not_parse_is_counted_by_its_text():
    broken = CSHARP.replace("n / 2", "'\n'")
    found = scores(("calor", CALOR), ("csharp", broken))[1]
    assert found["GenerationAccuracy"] == found["Correctness"] == 0
    assert found["InformationDensity"] == pytest.approx(4 / count_tokens(broken))


@pytest.mark.parametrize(
    ("other", "differing"),
    [("javascript", set()), ("rust", {"Comprehension", "ErrorDetection", "RefactoringStability"})],
)
def test_the_same_program_scores_alike_but_for_its_length_and_its_types(other, differing):
    python, found = scores(("python", ALIKE["python"]), (other, ALIKE[other]))
    by_length = {"TokenEconomics", "InformationDensity", "Comprehension"}
    unequal = {name for name in METRICS if python[name] != pytest.approx(found[name])}
    assert unequal | by_length == differing | by_length


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        ({"Comprehenshun": {}}, "unknown field `Comprehenshun`"),
        ({"Correctness": {"add": [{"regex": "("}]}}, r"Correctness.add\[0\].*no regular expr"),
        ({"Correctness": {"score": "high"}}, "factors.Correctness.score"),
        ({"Correctness": {"use": "nothing"}}, "Define it under"),
        ({"Correctness": {"use": "a"}, "named": {"a": {"use": "a"}}}, "uses itself"),
        ({"Correctness": {"node": "call"}}, "without `syntax.grammar`"),
        ({"extends": "even"}, "uses the factor documentation"),
    ],
)
def test_a_faulty_table_is_named(factors, message):
    with pytest.raises(InputError, match=message):
        Tables(Language(name="mine", factors=factors))
