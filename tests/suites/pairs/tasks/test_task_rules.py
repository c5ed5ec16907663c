import msgspec
import pytest

from steelyard.store.home import Home
from steelyard.suites.pairs.calling import Outcome, Raised
from steelyard.suites.pairs.language import Languages
from steelyard.suites.pairs.tasks import manifest
from steelyard.suites.pairs.tasks.errors import errors_of
from steelyard.suites.pairs.tasks.matching import matches
from steelyard.suites.pairs.tasks.observing import Observed, _differ
from steelyard.suites.pairs.tasks.rules import Rule, grade

CHECK = 'raise ValueError(f"{n} is negative")'
CASES = [{"input": [4], "expected": 2}, {"input": [-1], "expectsContractViolation": True}]


def errors(language):
    return errors_of(Languages(Home()).get(language))


def outcome(value=None, raised=None):
    return Outcome(value=value, raised=raised, stopped=None, printed="", effects=[])


def raising(kind, message="", **details):
    return outcome(raised=Raised(type=kind, message=message, details=details))


def score(suite, rule, outcomes, code=CHECK, language="python", first=True, effects=()):
    fields = {"expectedSignature": {"functionName": "f"}, "testCases": CASES[: len(outcomes)]}
    tests = msgspec.convert(fields, manifest.Tests)
    observed = Observed(code=code, outcomes=outcomes, effects=effects)
    return grade(Rule(suite=suite, name=rule), tests, observed, errors(language), first).score


CHECKED, ACCIDENT = raising("ValueError", "-1 is negative"), raising("ValueError", "math error")


@pytest.mark.parametrize(
    ("outcomes", "completion", "safety", "effects"),
    [
        ([outcome(2), CHECKED], 1, 1, 1),
        ([outcome(2), ACCIDENT], 0.6875, 0.7, 0.25),
        ([outcome(2), outcome(0)], 0.6875, 0.3, 0.25),
        ([CHECKED, CHECKED], 0.375, 0, 0),
        ([outcome(2)], 1, 1, 1),
    ],
)
def test_the_even_rule_is_the_same_for_both_sides(outcomes, completion, safety, effects):
    for first in True, False:
        scores = [score(suite, "even", outcomes, first=first) for suite in manifest.SUITES]
        assert scores == [completion, safety, effects]


def test_the_original_rule_is_one_sided():
    assert score("completion", "original", [outcome(2)], "", "calor") == 1
    assert score("completion", "original", [outcome(2)], "§Q (> n 0)", "calor") == 0.9
    assert score("completion", "original", [outcome(2)], "", "csharp", first=False) == 0.8
    assert score("safety", "original", [outcome(2)]) == 0.7
    assert score("safety", "original", [CHECKED, CHECKED]) == 0.52


def test_only_the_even_rule_charges_for_an_effect():
    rules = "even", "original"
    assert [score("effects", rule, [outcome(2)], effects=["net"]) for rule in rules] == [0.5, 1]


WHERE = {"line": "3", "column": "5", "condition": "n > 0", "functionid": "f1"}


@pytest.mark.parametrize(
    ("language", "got", "quality"),
    [
        ("calor", raising("ContractViolationException", **WHERE), 1),
        ("calor", raising("ContractViolationException", line="3"), 0.5),
        ("calor", raising("ContractException"), 0.6),
        ("calor", raising("Exception", "Precondition failed"), 0.5),
        ("calor", raising("ArgumentException", "n is negative"), 0.15),
        ("csharp", raising("System.ArgumentOutOfRangeException", "x" * 11, parameter="n"), 0.5),
        ("csharp", raising("ArgumentException", "x" * 10), 0.3),
        ("csharp", raising("InvalidOperationException"), 0.35),
        ("csharp", raising("OverflowException"), 0.25),
        ("csharp", raising("DivideByZeroException"), 0.2),
        ("csharp", raising("NullReferenceException", "null"), 0.1),
        ("csharp", raising("Exception"), 0.1),
    ],
)
def test_the_original_tables_of_error_quality(language, got, quality):
    assert errors(language).original_quality(got.raised, "") == quality


@pytest.mark.parametrize(
    ("language", "code", "got", "worth"),
    [
        (
            "python",
            "raise ValueError('%d exceeds %d' % x)",
            raising("ValueError", "3 exceeds 2"),
            1,
        ),
        ("python", "raise ValueError", raising("ValueError"), 0.5),
        ("python", "raise Low(n)", raising("solution.Low", "3"), 0.5),
        ("python", "assert n > 0", raising("AssertionError"), 0.5),
        ("python", "return {}['key']", raising("KeyError", "'key'"), 0),
        ("python", CHECK, raising("ZeroDivisionError", "division by zero"), 0),
        (
            "javascript",
            "throw new TypeError(`no ${n}s here`)",
            raising("TypeError", "no 3s here"),
            1,
        ),
        ("javascript", "throw new TypeError('bad')", raising("TypeError", "Cannot read x"), 0),
        ("rust", "assert!(n > 0);", raising("panic", "assertion failed: n > 0"), 0.5),
        ("rust", 'assert!(n > 0, "n<1");', raising("panic", "n<1"), 1),
        ("rust", "assert_eq!(n, 0);", raising("panic", "assertion `left == right` failed\n"), 0.5),
        ("javascript", "assert(n > 0);", raising("AssertionError", "false == true"), 0.5),
        ("javascript", "assert(n > 0, 'low');", raising("AssertionError", "low"), 1),
        ("python", 'raise ValueError("n < 0")', raising("ValueError", "n < 0"), 1),
        ("python", 'raise ValueError(f"{n} < 0")', raising("ValueError", "-1 < 0"), 1),
        ("csharp", "Debug.Assert(n > 0);", raising("AssertionException"), 0.5),
        ("csharp", "Debug.Assert(n > 0);", raising("AssertionException", "n > 0"), 0.5),
        ("python", 'raise ValueError("")', raising("ValueError"), 0.5),
        ("python", 'raise ValueError(f"{a}: {b}!")', raising("ValueError", "bad int: 'x'"), 0),
        ("javascript", "throw new Error(`too\nlow`)", raising("Error", "too\nlow"), 1),
        ("javascript", "throw Error(`Cannot ${x}`)", raising("TypeError", "Cannot read x"), 0),
        ("python", "raise Bad('by zero')", raising("ZeroDivisionError", "division by zero"), 0),
        ("rust", 'panic!("too big")', raising("panic", "attempt to divide by zero"), 0),
        ("csharp", 'throw new E("Too low", "n");', raising("E", "Too low (Parameter 'n')"), 1),
    ],
)
def test_a_check_is_told_from_an_accident(language, code, got, worth):
    assert errors(language).deliberateness(got.raised, code) == worth


def test_a_repeated_call_differs_by_its_value_or_by_a_crash():
    first = [outcome({"a": 0.3, "b": 1})]
    assert not _differ(first, [outcome({"b": 1, "a": 0.1 + 0.2})])
    assert not _differ(first, [Outcome(stopped="timeout")])
    assert _differ(first, [outcome({"a": 0.3, "b": 2})])
    assert _differ([outcome()], [Outcome(stopped="crash")])


def test_values_match_by_kind():
    assert matches([1, {"a": 0.3}], [1.0, {"a": 0.1 + 0.2}])
    unlike = [(1, True), (1, "1"), (1, 1 + 2e-10), ([1], [1, 1]), (10**400, 1.0), (None, 0)]
    assert not any(matches(*pair) for pair in [*unlike, (2**53 + 1, 2.0**53), ("a", "A")])
