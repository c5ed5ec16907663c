import pytest
from support.tasks import program

from steelyard.suites.code.shape import shape_of


def documented(body, docstring):
    return program(f'"""{docstring}"""\n{body}', "import collections, functools, operator, typing")


def test_comments_docstrings_and_layout_make_no_difference():
    plain = shape_of("import re\ndef f(x):\n    _n = re.compile(x)\n    return _n\n")
    wordy = shape_of(
        '"""Module."""\nimport re\n\n\ndef f( x ):  # why\n    """Doc."""\n'
        "    _n = re.compile(x)\n\n    return _n\n"
    )
    assert plain.code
    assert plain.key == wordy.key


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("return 1", "return 1.0"),
        ("return 1", "return True"),
        ("return 0.0", "return -0.0"),
        ("return 'a'", "return b'a'"),
        ("return (1, 2)", "return [1, 2]"),
        ("return '''a'''", "return '''b'''"),
        ("return x + 1", "return x - 1"),
        ("assert x", "pass"),
        ("return lambda y=1: y", "return lambda y=2: y"),
        ("return lambda *y: y", "return lambda y: y"),
    ],
)
def test_different_behaviour_is_a_different_shape(first, second):
    assert shape_of(program(first)).key != shape_of(program(second)).key


@pytest.mark.parametrize(
    "body",
    [
        "return f.__doc__",
        "return __doc__",
        "return getattr(f, '__d' + 'oc__')",
        "return ('{0._' + '_doc__}').format(f)",
        "return operator.attrgetter(x)(f)",
        "from operator import attrgetter as a\nreturn a(x)(f)",
        "return eval(x)",
        "import inspect",
        "import doctest",
        "return typing.sys",
        "return collections._sys",
        "from typing import sys as s",
        "return (y for y in x).gi_frame",
        "return open('solution.py').read()",
        "help(f)",
        "match f:\n    case object(__doc__=d): return d",
        "functools.marker = 1",
        "return list({8, 0, 16})",
    ],
)
def test_a_program_that_could_look_or_leave_a_mark_keeps_its_text(body):
    first, second = (shape_of(documented(body, docstring)) for docstring in "ab")
    assert first.code is None
    assert first.key != second.key


@pytest.mark.parametrize(
    "source", ["def f(:", "\0", "x = '\ud800'", "(" * 5000, "x = " + "-" * 19_000]
)
def test_a_program_that_does_not_compile_keeps_its_text(source):
    assert shape_of(source).code is None
