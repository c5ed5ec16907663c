import pytest

from steelyard.store.home import Home
from steelyard.suites.pairs.language import Languages
from steelyard.suites.pairs.tasks.replies import code_in

PYTHON = "def add_up(a, b):\n    return a + b\n"
DRAFT = "def add_up(a, b):\n    return 0\n"
JS = "function addUp(a, b) {\n  return a + b;\n}\n"


def found(reply, language="python"):
    return code_in(reply, Languages(Home()).get(language), "AddUp")


@pytest.mark.parametrize(
    "reply",
    [
        PYTHON,
        f"Sure! Here it is:\n\n{PYTHON}\nThis adds them.\n\nadd_up(a, b) = a + b, then.",
        f"Here: ```python\n{PYTHON}```Done.",
        f"```\n{PYTHON}",
        f"~~~py\n{PYTHON}~~~",
        f"```python\n{PYTHON.rstrip()}```",
        f"```python\r\n{PYTHON}```".replace("b\n", "b\r\n"),
        f"1. Code:\n   ```python\n   {PYTHON.replace('    ', '       ')}   ```",
        f"<think>\n```python\n{DRAFT}</think>\n```python\n{PYTHON}```",
        f"```python\n{DRAFT}```\n</think>\n{PYTHON}",
        f"```python\n{DRAFT}```\nNo, rather:\n```python\n{PYTHON}```",
        f"```python\n{DRAFT}\n```python\n{PYTHON}```",
        f"```python\n{PYTHON}```\nOr:\n```python\ndef add_up(a, b):\n    return sum([a,",
        f"```python\n{PYTHON}```\nUse:\n```python\nprint(add_up(1, 2))\n```\n```\n3\n```",
        f"```python\n{PYTHON}\nx = add_up(1, None)  # raises\nprint(x)\n```",
        f"```python\n{PYTHON}```\n```js\n{JS}```",
        f"{PYTHON}\n```\n3\n```",
        f"```python\n{PYTHON}\nn = int(input())\nprint(add_up(n, n))\n```",
    ],
)
def test_the_answer_is_taken_from_its_surroundings(reply):
    assert found(reply) == PYTHON


def test_helpers_and_imports_come_from_other_blocks():
    blocks = "import math", "def add_up(a, b):\n    return plus(a, b)", "def plus(a, b):\n    ..."
    code = found("\nThen:\n".join(f"```python\n{block}\n```" for block in blocks))
    assert all(block in code for block in blocks)


def test_a_test_of_the_function_is_not_called():
    defined = f"{JS}function main() {{ addUp(null); }}\n"
    assert found(f"```js\n{defined}main();\n```", "javascript") == defined
    needed = f"{JS}function table() {{ return [1]; }}\nconst TABLE = table();\n"
    assert found(f"```js\n{needed}```", "javascript") == needed


def test_a_call_in_a_string_or_a_comment_is_no_example():
    needed = f'{PYTHON}def table():\n    """For add_up(a, b)."""\nT = table()\nM = "add_up(a)"\n'
    assert found(f'```python\n{needed}print(f"{{add_up(1, None)}}")\n```') == needed


def test_to_hand_the_function_over_is_an_example_but_to_wrap_it_is_not():
    wrapped = f"{PYTHON}add_up = cache(add_up)\n"
    assert found(f"```python\n{wrapped}check(add_up)\n```") == wrapped


@pytest.mark.parametrize(
    ("language", "before", "example", "after"),
    [
        ("python", PYTHON, "a = add_up(1, None)\nb = a\nprint(b)", "K = 1\ndef g(a): return K\n"),
        ("python", PYTHON, "for n in 1, None:\n    add_up(n, n)", "def g(): return 1\n"),
        (
            "javascript",
            JS,
            "const r = addUp(1n, 1);\nconsole.log(r);",
            "const g = (r) => console.log(r);\n",
        ),
        ("javascript", "", "console.log(addUp(1n, 1));", f"{JS}module.exports = {{ addUp }};\n"),
    ],
)
def test_an_example_before_a_definition_is_left_out(language, before, example, after):
    code = found(f"```\n{before}{example}\n{after}```", language)
    assert code.split() == (before + after).split()


@pytest.mark.parametrize(
    "code",
    [
        f"{PYTHON}one = add_up(0, 1)\nTWO = one + one\ndef g(): return TWO\n",
        f"{PYTHON}T = []\nT.append(add_up(0, 1))\ndef g(): return T[0]\n",
        f"{PYTHON}twice = lambda n: add_up(n, n)\ndef g(): return twice(1)\n",
        f"{PYTHON}K = add_up(0, 1)\ndef g(k=K): return k\n",
        f"{PYTHON}add_up(0, 1); K = 1\ndef g(): return K\n",
        "def add_up(a, b): return add_up.k\nsetattr(add_up, 'k', 2)\n",
    ],
)
def test_what_a_function_reads_is_no_example(code):
    assert found(f"```python\n{code}```") == code


def test_reasoning_that_never_ends_holds_no_code():
    assert found(f"<think>\n```python\n{PYTHON}```") == ""


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("javascript", JS),
        ("javascript", "const addUp = (a, b) => a + b;\n"),
        ("rust", "/// ```\n/// add_up(1)\n/// ```\nfn add_up<S>(a: Vec<Solution>) -> i32 { 1 }\n"),
        ("rust", "const K: i8 = add_up(1);\nconst fn add_up(a: i8) -> i8 { a }\n"),
        (
            "csharp",
            "class A {\n  /// <code>x</code>\n  static int AddUp(List<Answer> a) => 1;\n}\n",
        ),
        ("calor", "§M{m1:A}\n  §F{f1:AddUp:pub}\n    §R 1\n"),
    ],
)
def test_other_languages_come_through_whole(language, code):
    assert found(f"Certainly.\n```{language}\n{code}```\nThat is all.", language) == code
    assert found(f"Certainly.\n\n{code}\nThat is all.", language) == code
