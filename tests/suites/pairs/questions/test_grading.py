import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.suites.pairs.corpus import Question
from steelyard.suites.pairs.questions.final_answer import final_answer
from steelyard.suites.pairs.questions.grading import is_prose, is_right
from steelyard.suites.pairs.questions.prompts import prompt_for


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("It halves twice.\nAnswer: 3", "3"),
        ("Answer: 1\nAnswer: 2\nAnswer: 3\nI hope that helps.", "3"),
        ("It halves twice. Final answer: 3", "3"),
        ("So:\r\n**Answer:** 3\r\n", "3"),
        ("So:\n**Answer**: 3", "3"),
        ("So:\n**Answer: 3**", "3"),
        ("So:\n`Answer: 3`", "3"),
        ("So:\n\u2705 **Answer:** 3", "3"),
        ("So:\n* Answer: 3", "3"),
        ("It halves.\nTherefore, Answer: 3", "3"),
        ("So:\nAnswer: **3**", "**3**"),
        ("### Answer:\n```python\n[1, 2]\n```", "[1, 2]"),
        ("<think>\nAnswer: 1\n</think>\n2", "2"),
        ("So:\n*Answer:* 3", "3"),
        ("Answer:\n```json\n[\n 1,\n [2]\n]\n```\nOr [3]", "[ 1, [2] ]"),
        ("Answer: [\nIt comes before ]", "["),
        ("<think>\nAnswer: 1\n", None),
        ("3", "3"),
        ("It is 3.\nOr 4.", None),
        ("Answer:", None),
        ("", None),
        ("Answer: " + "3 " * 2000, None),
    ],
)
def test_one_answer_is_taken_from_a_reply(reply, answer):
    assert final_answer(reply) == answer


def test_a_line_that_was_cut_off_is_no_answer():
    assert final_answer("Answer: 12", cut_off=True) is None
    assert final_answer("12\nbecause", cut_off=True) is None
    assert final_answer("Answer: 12\nbecause the", cut_off=True) == "12"


@pytest.mark.parametrize(
    ("truth", "right", "wrong"),
    [
        (12, ["12", "12.0", "+12", "**12**.", "`12`", "1.2e1", "twelve"], ["-12", "120", "12, 13"]),
        (12, [r"$\boxed{12}$", '"12"'], ["12 or 13", "not 12", "[12]", "012", "1,2"]),
        (12, ["*12*", "***12***", r"\[12\]"], ["*12"]),
        ("***", ["***", "`***`"], ["*", "*****"]),
        (1000000, ["1,000,000", "1_000_000", "1e6"], ["1,000", "1e999"]),
        (10**30 + 1, [str(10**30 + 1)], [str(10**30), "1e30"]),
        (0, ["0", "-0.0", "zero"], ["no", "false"]),
        (-0.5, ["-.5", "\u22120.50"], ["0.5"]),
        (True, ["True", "true", "Yes."], ["1", "false", "yes and no"]),
        ("no", ["No", "false"], ["yes", "no, yes", "none"]),
        ("Buzz", ["Buzz", "'buzz'", '`"Buzz"`'], ["FizzBuzz", "Fizz, Buzz"]),
        ('"Ab "', ['"Ab "', "'Ab '"], ['"ab "', "Ab"]),
        ('"1.0"', ["1.0", '"1.0".'], ["1"]),
        ('""', ['""', "''"], ["0", '" "']),
        ('["a", 1]', ["['a', 1]", "[ 'a', 1.0 ]", '("a", 1)'], ["[1, 'a']", "['A', 1]", "a, 1"]),
        ("[true, null, -2]", ["[True, None, -2]"], ["[1, None, -2]", "[True, None, 2]"]),
        ('{"a": 1, "b": []}', ["{ b: [], a: 1 }", "{'a': 1, 'b': []}"], ["{a: 1}", "{**a}"]),
        ("{1: 2}", ["{ '1': 2 }", r"\({1: 2}\)"], ["{1: '2'}"]),
        ("[1, 2, 3, 4, 5]", ["[1,2,3,4,5]"], ["[1, 2, 3, 4]", "[1, 2, 3, 4, 2 + 3]", "[" * 999]),
    ],
)
def test_a_short_answer_is_compared_by_value(truth, right, wrong):
    question = Question("?", truth)
    assert not is_prose(question)
    assert [answer for answer in right + wrong if is_right(question, answer)] == right


def test_other_wordings_are_right_only_if_listed():
    question = Question("?", "breadth-first", accept=["BFS"])
    assert is_right(question, "bfs")
    assert not is_right(question, "breadth-first or depth-first")


def test_prose_needs_the_same_words_in_order_and_few_others():
    question = Question("?", "The list of prices must not be empty")
    right = ["the list of prices must not be empty.", "The prices list can't be empty"]
    wrong = [
        "The list of prices must be empty",
        "It returns zero",
        "Empty is not what the prices in the list may be",
        "The list of prices must not be empty, unsorted, too long, negative, shared or changed",
    ]
    assert is_prose(question)
    assert [answer for answer in right + wrong if is_right(question, answer)] == right


@given(st.text("[]{}(),:'\"`*$-.0e1\\ \n\x00\ud800aAnswer", max_size=30), st.booleans())
def test_no_reply_breaks_the_grader(reply, cut_off):
    answer = final_answer(f"Answer: {reply}", cut_off=cut_off)
    assert answer is None or not is_right(Question("?", "[7]"), answer)


def test_a_program_cannot_close_its_fence_and_loses_its_carriage_returns():
    assert "\n````\nx = '```'\ny = {}\n````\n" in prompt_for("x = '```'\r\ny = {}\r\n", "?").text


def test_prose_with_another_number_or_comparison_is_wrong():
    question = Question("?", "It returns 0 when n < 2")
    answers = ["Returns zero if n < 2", "It returns 1 when n < 2", "It returns 0 when n > 2"]
    assert [is_right(question, answer) for answer in answers] == [True, False, False]
    assert not is_right(question, "It returns 0 when n < 0")
    assert is_right(question, "It returns 0 when n is below 2")
    assert is_right(Question("?", "The larger of two numbers"), "The larger one of two numbers")
