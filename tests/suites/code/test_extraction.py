"""Each kind of reply, by what its program does. The right answer doubles its argument."""

import ast
import random
import warnings

import pytest

from steelyard.suites.code.extraction import extract, program_of, without_examples
from steelyard.suites.code.tasks import TaskHead

STUB = 'def f(x: Optional[int]):\n    """Double it.\n    >>> f(1)\n    2\n    """\n'
PROMPT = f"from typing import Optional\n\n\ndef twice(x):\n    return x + x\n\n\n{STUB}"
TASK = TaskHead("Own/0", PROMPT, "f", "")
RIGHT = "def f(x):\n    y = x * 2\n    return y\n"
WRONG = "def f(x):\n    y = x * 3\n    return y\n"
USES_G = "def f(x):\n    return g(x)\n"
G = "def g(x):\n    return 2 * x\n"
WRONG_G = "def g(x):\n    return 0\n"
CHECK = "def check(candidate):\n    assert candidate(1) == 5\ncheck(f)\n"


def fenced(code, label="python", fence="```"):
    return f"{fence}{label}\n{code}{fence}\n"


def indented(text, margin):
    return "".join(margin + line for line in text.splitlines(keepends=True))


def doubles(program):
    namespace = {"__name__": "sample"}
    exec(program, namespace)
    return [namespace["f"](x) for x in (0, 3, 7)] == [0, 6, 14]


ANSWERS = {
    "plain": RIGHT,
    "given to a test": fenced(f"{RIGHT}{CHECK}"),
    "given to a library": fenced(f"{RIGHT}import timeit\ntimeit.timeit(f)\n"),
    "given an attribute": fenced(
        "def f(x):\n    return f.k * x\ndef fill(g):\n    g.k = 2\nfill(f)\n"
    ),
    "given an attribute by name": fenced("def f(x):\n    return f.k * x\nsetattr(f, 'k', 2)\n"),
    "defined under a condition": fenced(f"if True:\n{indented(RIGHT, '    ')}"),
    "a wrapped lambda beside a helper under a condition": fenced(
        f"try:\n    from nowhere import g\nexcept ImportError:\n{indented(G, '    ')}f = g\n"
    ),
    "prose, no fence": f"Here's how (it's easy:\n\n{RIGHT}\nThat's all, isn't it?",
    "prose straight after": f"{RIGHT}This doubles x.\nif you like it, say so.",
    "indented prose after": f"{RIGHT}\n    This function doubles x.\n",
    "header in a sentence": f"Sure, here it is: {RIGHT}",
    "inline code": "Use `def f(x): return 2 * x` for this.",
    "inline code after": fenced(RIGHT) + "Not `def f(x): return 0`, as that's constant.",
    "signature starts a sentence": fenced(RIGHT) + "def f(x) takes a number.\nIt doubles it.",
    "indented fence": "1. Do this:\n\n" + indented(fenced(RIGHT), "    ") + "\n2. Done.",
    "quoted fence": indented(fenced(RIGHT), "> "),
    "tilde fence": fenced(RIGHT, fence="~~~"),
    "long fence": fenced(fenced(RIGHT), "markdown", "````"),
    "unlabelled fence": fenced(RIGHT, ""),
    "label on its own line": fenced("python\n" + RIGHT, ""),
    "mislabelled fence": fenced(RIGHT, "bash"),
    "fence with a title": fenced(RIGHT, 'python title="f.py"'),
    "unclosed fence": f"```python\n{RIGHT}",
    "only the closing fence": f"{RIGHT}```\nTry it:\n" + fenced("print(f(y))\n"),
    "glued fences": f"Here:```python {RIGHT.rstrip()}```Enjoy!",
    "one-line fence": "```def f(x): return 2 * x```",
    "fence in a docstring": fenced(
        'def f(x):\n    """\n```python\nf(1)\n```\n"""\n    return 2 * x\n'
    ),
    "fence in a string": fenced('def f(x):\n    return x * (len("```") - 1)\n'),
    "markers in strings": fenced('def f(x):\n    return x * len(["</think>", "<|im_end|>"])\n'),
    "marker in a comment": fenced("# no <think> here\n" + RIGHT),
    "open quotes in prose": '"""quoted\n(and\n' + fenced(STUB + "    return 2 * x\n"),
    "html": f'<pre><code class="language-python">{RIGHT}</code></pre>',
    "think": f"<think>{fenced(WRONG)}</think>{RIGHT}",
    "think after": f"{fenced(RIGHT)}<think>\n{fenced(WRONG)}",
    "unopened think": f"Hmm.\n{fenced(WRONG_G + WRONG)}That's bad.</think>\n    return 2 * x",
    "other spellings": f"[THINK]{WRONG}[/THINK]{RIGHT}<Reasoning>\n{WRONG}</Reasoning>",
    "harmony": (
        f"<|channel|>analysis<|message|>{fenced(WRONG)}<|end|><|start|>assistant"
        f"<|channel|>final<|message|>{RIGHT}<|return|>"
    ),
    "harmony without tokens": f"analysisWe try\n{WRONG}assistantfinal{RIGHT}",
    "answer tags": f"<think>\n{WRONG}<answer>{RIGHT}</answer>\nOr maybe\n{WRONG}",
    "end marker": f"{RIGHT.rstrip()}<|endoftext|>{WRONG}",
    "wide end marker": f"{RIGHT}<\uff5cend▁of▁sentence\uff5c>{WRONG}",
    "next turn": f"{fenced(RIGHT)}<|im_start|>user\nTriple it<|im_start|>assistant\n{WRONG}",
    "next turn in words": f"{fenced(RIGHT)}\nUser: now triple it\nAssistant:\n{fenced(WRONG)}",
    "echoed turn": f"<|im_start|>user\n{WRONG}<|im_end|>\n<|im_start|>assistant\n{RIGHT}",
    "body": fenced("    y = 2 * x\n    return y\n"),
    "flat body": fenced("if x:\n    return 2 * x\nreturn 0\n\nprint(f(z))\n"),
    "body, two spaces": "The body is:\n\n  if x:\n    return 2 * x\n  return 0\n\nThat is all.",
    "body, tabs": fenced("\tif x:\n\t\treturn 2 * x\n\treturn 0\n"),
    "body, first indent lost": "y = 2 * x\n    return y\n",
    "body, first indent lost from a suite": "if x:\n        return 2 * x\n    return 0\n",
    "body with a nested function": indented(G + "return g(x)\n", "    "),
    "body after imports": fenced("import math\nimport re\n\n    return math.floor(2 * x)\n"),
    "body, then its helper": f"    return g(x)\n\n{G}\nprint(f(z))",
    "body, then a line of it": fenced("y = 2 * x\nreturn y\n") + "Note:\n" + fenced("return y\n"),
    "stub before": fenced(STUB) + fenced(RIGHT),
    "stub after": fenced(RIGHT) + "It completes:\n" + fenced(STUB),
    "stub after, unfenced": RIGHT + "\n" + STUB,
    "signature after": fenced(RIGHT) + fenced("def f(x):\n") + "is the signature.",
    "stub, then body": fenced(STUB) + "Fill in:\n" + fenced("    return 2 * x\n"),
    "walk through": fenced(RIGHT) + fenced("def f(x):\n    y = x * 2\n") + fenced("return y\n"),
    "repeats itself until cut off": RIGHT + "\ndef f(x):\n    y = x *",
    "correction": fenced(WRONG) + "Wait, that is the wrong approach:\n" + fenced(RIGHT),
    "correction of a broken draft": fenced('def f(x:\n    """oops\n') + "Again:\n" + fenced(RIGHT),
    "correction without a fence": fenced(WRONG) + "Sorry, I meant\n\n" + RIGHT,
    "corrected helper": fenced(WRONG_G + USES_G) + "The helper should be:\n" + fenced(G),
    "draft's helper replaced": fenced(WRONG_G + USES_G) + fenced(G + USES_G),
    "draft's helper reused": fenced(G + WRONG) + fenced(USES_G),
    "counterexample after": fenced(RIGHT) + "A common mistake is this:\n" + fenced(WRONG),
    "cut-off alternative": fenced(RIGHT) + "Alternatively:\n```python\ndef f(x):\n    return (x +",
    "alternative after": fenced(RIGHT) + "Alternatively:\n" + fenced(WRONG),
    "variant after": fenced(RIGHT) + "If you need to triple it instead:\n" + fenced(WRONG),
    "alternative helper": fenced(G + USES_G) + "You could also use:\n" + fenced(WRONG_G),
    "alternative to a failure": fenced(WRONG) + "That fails. Alternatively:\n" + fenced(RIGHT),
    "alternative to a sketch": f"A sketch:\n{fenced(WRONG)}Alternatively:\n{fenced(RIGHT)}",
    "full code as an aside": f"{fenced(WRONG)}For reference, the full code:\n{fenced(RIGHT)}",
    "praise before an aside": f"{fenced(RIGHT)}It never fails. Alternatively:\n{fenced(WRONG)}",
    "conditional advice": f"{fenced(WRONG)}{fenced(RIGHT)}Use option 1 only in class.",
    "a name is no retraction": f"{fenced(RIGHT)}See `fix_it`. Alternatively:\n{fenced(WRONG)}",
    "endorsed alternative": f"{fenced(WRONG)}Alternatively:\n{fenced(RIGHT)}I recommend this one.",
    "recommended by label": f"# Option A\n{fenced(RIGHT)}# Option B\n{fenced(WRONG)}Use option A.",
    "recommended by place": f"{fenced(RIGHT)}Or:\n{fenced(WRONG)}I'd go with the first version.",
    "recommended in a heading": f"# Fast (recommended)\n{fenced(RIGHT)}# Odd\n{fenced(WRONG)}",
    "not recommended": f"{fenced(WRONG)}Or:\n{fenced(RIGHT)}I don't recommend the first version.",
    "two recommendations": f"{fenced(WRONG)}{fenced(RIGHT)}Use option 1 for fun. Use option 2 now.",
    "tempting version": fenced(RIGHT) + "You may be tempted to write:\n" + fenced(WRONG),
    "user's version": fenced(RIGHT) + "Your original code was:\n" + fenced(WRONG),
    "wrong by its comment": fenced(f"{RIGHT}\n# Wrong - triples it\n{WRONG}"),
    "disowned afterwards": f"{fenced(RIGHT)}Consider:\n{fenced(WRONG)}This is wrong.",
    "another language": fenced(RIGHT) + fenced("def f(x)\n  x * 2\nend\n", "ruby"),
    "helper before": fenced(G) + "Then:\n" + fenced(USES_G),
    "helper after": fenced(USES_G) + "Where:\n" + fenced(G),
    "decorator after": fenced("@d\n" + RIGHT) + fenced("def d(h):\n    return h\n"),
    "import after": fenced("def f(x):\n    return add(x, x)\n")
    + fenced("from operator import add\n"),
    "output and shell": (
        fenced("pip install f\n", "sh") + fenced(RIGHT) + fenced(">>> f(1)\n2\nf = 2\n", "text")
    ),
    "examples": fenced(RIGHT + "n = int(input())\nprint(f(n))\nassert f(1) == 5\nf = f(1)\n"),
    "example cut off": f"```python\n{RIGHT}\nprint(f([1, 'a",
    "example shadows a builtin": fenced("def f(x):\n    return sum([x, x])\nsum = 3\nf(sum)\n"),
    "example changes a constant": fenced("K = 2\ndef f(x):\n    return K * x\nf(1)\nK = 5\nf(1)\n"),
    "tests": fenced(RIGHT)
    + fenced("import nose9\nfrom own import f\ndef test():\n    f()\ntest()\n"),
    "main": fenced(RIGHT + "def main():\n    f(input())\nif __name__ == '__main__':\n    main()\n"),
    "prompt's import and helper": fenced("def f(x: Optional[int]):\n    return twice(x)\n"),
    "prompt's helper elided": fenced("def twice(x):\n    ...\ndef f(x):\n    return twice(x)\n"),
    "class": fenced("class A:\n    k = 2\n\n    def m(s, x):\n        return s.k * x\nf = A().m\n"),
    "lambda": fenced("f = lambda x: 2 * x\n"),
    "alias": fenced(G + "f = g\n"),
    "wrapped": fenced("def w(h):\n    return lambda x: h(x) - x\n" + WRONG + "f = w(f)\n"),
    "function attribute": fenced("def f(x):\n    return f.k * x\nf.k = 2\n"),
    "table": fenced("T = {}\nfor i in range(9):\n    T[i] = 2 * i\ndef f(x):\n    return T[x]\n"),
    "table filled by a call": fenced(
        "T = []\ndef fill():\n    T.extend(range(0, 20, 2))\ndef f(x):\n    return T[x]\nfill()\n"
    ),
    "global made by a call": fenced(
        "def init():\n    global K\n    K = 2\ninit()\ndef f(x):\n    return K * x\n"
    ),
    "guarded import": fenced(
        "try:\n    from nose9 import add\nexcept ImportError:\n    from operator import add\n"
        "def f(x):\n    return add(x, x)\n"
    ),
    "star import": fenced("from operator import *\ndef f(x):\n    return add(x, x)\n"),
    "future import": fenced(
        "from __future__ import annotations\ndef f(x: Z):\n    return twice(x)\n"
    ),
    "computed name": fenced(G + "def f(x):\n    return eval('g(x)')\n"),
    "dispatch": fenced(
        "from functools import singledispatch\n@singledispatch\ndef f(x):\n    return None\n"
        "@f.register\ndef _(x: int):\n    return 2 * x\n"
    ),
    "long signature and comments": fenced(
        "def f(\n    x,\n):\n# it's easy\n\n    return 2 * \\\nx\n"
    ),
    "registry": fenced(
        "R = []\ndef add(h):\n    R.append(h)\n@add\n" + G + "def f(x):\n    return R[0](x)\n"
    ),
    "example's argument shadows a module": fenced(
        "import operator\ndef f(x):\n    return operator.add(x, x)\noperator = 4\nf(operator)\n"
    ),
    "helper quoted in part": (
        fenced("def g(x):\n    y = 2 * x\n    return y\n" + USES_G)
        + fenced("def g(x):\n    y = 2 * x\n")
    ),
    "counterexample, then body": "A wrong way:\n"
    + fenced(WRONG)
    + "Do:\n"
    + fenced("return 2 * x\n"),
    "turn in words in a thought": f"{fenced(WRONG)}User: wants twice.\n</think>{RIGHT}",
    "answer tags in a thought": f"<think>I use <answer>{WRONG}</answer></think>return 2 * x",
    "nested thoughts": f"<thinking><reflection>a</reflection>{WRONG}</thinking>return 2 * x",
    "stray closing tag": f"<think>a</think>{fenced(RIGHT)}</think>",
    "output tags, then correction": f"{fenced(WRONG)}<output>3</output>Oops.\n{fenced(RIGHT)}",
    "crlf": fenced(RIGHT).replace("\n", "\r\n"),
    "non-ascii": "代码如下\uff1a\n" + fenced("def f(größe):\n    return 2 * größe  # ✓\n"),
}

NO_ANSWER = {
    "empty": "",
    "refusal": "I cannot help with that.",
    "another name": fenced(G),
    "only a stub": fenced(STUB),
    "cut off while thinking": f"<think>\n{fenced(RIGHT)}But wait",
    "only a thought": f"{fenced(RIGHT)}</think>\nI give up.",
    "only in the next turn": f"No.<|im_end|>\n<|im_start|>assistant\n{fenced(RIGHT)}",
    "answer tags only in a thought": f"<think><answer>{RIGHT}</answer>No.</think>I give up.",
    "final cut off": fenced(RIGHT) + "Let me fix that:\n```python\ndef f(x):\n    y = x *",
    "final cut off in its header": fenced(RIGHT) + "Let me fix that:\n```python\ndef f(x",
    "final cut off after its docstring": fenced(RIGHT) + f"Let me fix that:\n```python\n{STUB}",
    "final broken": fenced(RIGHT)
    + "Better:\n"
    + fenced("def f(x):\n    return x +* 2\n")
    + "Done.",
    "final under another name": fenced(RIGHT) + "Final answer:\n" + fenced(WRONG_G),
    "final lacks a colon": fenced(RIGHT) + fenced("def f(x)\n    return 2 * x\n"),
    "final lacks an indent": fenced(RIGHT) + fenced("def f(x):\nreturn 3 * x\n"),
    "final helper broken": fenced(G + WRONG) + fenced("def g(x):\n    return (\n" + USES_G),
    "broken last line": fenced(RIGHT + "    retrun y\n"),
    "broken last line of a body": fenced("    return 2 * x\n    y = (\n"),
    "broken set-up": fenced("K = 2\n" + WRONG) + fenced("K = (3\ndef f(x):\n    return K * x\n"),
}


@pytest.mark.parametrize("continues_prompt", [False, True])
@pytest.mark.parametrize("kind", ANSWERS)
def test_the_final_answer_is_found(kind, continues_prompt):
    assert doubles(extract(ANSWERS[kind], "f", PROMPT, continues_prompt=continues_prompt))


@pytest.mark.parametrize("kind", NO_ANSWER)
def test_a_reply_with_no_whole_answer_is_left_as_it_came(kind):
    assert extract(NO_ANSWER[kind], "f", PROMPT) == NO_ANSWER[kind]


@pytest.mark.parametrize(
    "reply",
    [
        fenced(RIGHT) + "Here is a version that doesn't use a bad approach:\n" + fenced(WRONG),
        fenced(RIGHT) + "The original code had a bug, so use this:\n" + fenced(WRONG),
        fenced(RIGHT) + "Here is the corrected body:\n" + fenced("    return 3 * x\n"),
        f"<think>{fenced(RIGHT)}</think>{fenced(WRONG)}",
        fenced(RIGHT + WRONG),
        f"{fenced(WRONG)}Alternatively:\n{fenced(RIGHT)}",
        f"# Approach 1\n{fenced(WRONG)}# Approach 2\n{fenced(RIGHT)}I recommend **Approach 1**.",
        f"{fenced(RIGHT)}Oops:\n{fenced(WRONG)}Or:\n{fenced(WRONG)}Use the first version.",
    ],
    ids=range(8),
)
def test_a_right_draft_does_not_replace_a_wrong_final_answer(reply):
    assert not doubles(extract(reply, "f", PROMPT))


def test_settings_of_the_interpreter_are_kept_and_prints_are_not():
    settings = "import sys\nsys.setrecursionlimit(9999)\n"
    assert extract(fenced(f"{settings}print(1)\n{RIGHT}"), "f") == f"{settings}\n\n{RIGHT}"


def test_a_prompt_may_stop_in_the_middle_of_a_line():
    assert doubles(extract(" 2 * x\n```", "f", "def f(x):\n    return", continues_prompt=True))


@pytest.mark.parametrize(
    ("text", "by_default"),
    [
        (RIGHT + "assert f(1) == 5\n", False),
        (f'"""\n{fenced(WRONG)}Some words go here.\n"""\n{RIGHT}', False),
        (RIGHT + "print(f(1)\n", False),
        (RIGHT + 'print "a b c"\nimprot math\n', False),
        (f'"""\n{fenced(WRONG)}Some words go here.\n"""\n{RIGHT}print(', False),
        (fenced(RIGHT), True),
        (RIGHT + "</s>", True),
        ("Sure!\n" + RIGHT, True),
        ("Solution:\n" + RIGHT, True),
        ("Here's my code\n" + RIGHT, True),
        (RIGHT + "\nThis is O(1) in time.", True),
        (RIGHT + "\n- `x`: a number", True),
        ("代码如下\uff1a\n" + RIGHT, True),
        ("<think>a</think>" + RIGHT, True),
    ],
    ids=range(14),
)
def test_by_default_only_chat_that_does_not_compile_is_extracted(text, by_default):
    def program(sanitize):
        return program_of(text, TASK, continues_prompt=False, sanitize=sanitize)

    assert (program(True), program(False)) == ((RIGHT, True), (text, False))
    assert program(None) == program(by_default)


def test_chatter_never_changes_the_answer():
    chatter = [
        "Let's think (it's not hard.", 'He said """so', "if x is odd, return it.",
        "x = the input", "$$x^2$$",
        "1. First:", "**Note:** `f(x)` is O(1)", "| a | b |", "```", "```text\n[1, 2\n```",
        "for example:", "@user wrote", "class of inputs: any", "    indented words", "# Heading",
        "print(f(input()))", "y = 5", ">>> f(2)", "return values are ints.", "try this:", "def",
    ]  # fmt: skip
    choices = random.Random(0)
    for _ in range(500):
        before, between, after = ("\n".join(choices.choices(chatter, k=4)) for _ in range(3))
        reply = f"{before}\n{fenced(WRONG)}{between}\n{fenced(RIGHT)}{after}"
        assert extract(reply, "f", PROMPT) == RIGHT, reply


def test_mangled_replies_give_the_text_or_a_program_that_parses():
    choices = random.Random(0)
    replies = [*ANSWERS.values(), *NO_ANSWER.values()]
    for _ in range(2000):
        first, second = choices.choices(replies, k=2)
        junk = choices.choice(["", "\0", "\ud800", "\f", "\\", "'\\d'", "1if", "\n", "\t", "@"])
        reply = first[: choices.randint(0, len(first))] + junk + second[choices.randint(0, 30) :]
        with warnings.catch_warnings(record=True, action="always") as caught:
            program = extract(reply, "f", PROMPT, continues_prompt=choices.random() < 0.5)
        assert not caught
        with warnings.catch_warnings(action="ignore"):
            assert program == reply or ast.parse(program).body


@pytest.mark.parametrize(
    "unit",
    [
        "```\n",
        "``` a ",
        "x = (\n",
        "(",
        "def g(:\n",
        '"""\n',
        "@a\n",
        "<think>a</think>",
        "-",
        "\0",
    ],
)
def test_the_answer_is_found_after_much_junk(unit):

    assert extract(f"{unit * 5000}\n{fenced(RIGHT)}", "f", PROMPT) == RIGHT


@pytest.mark.parametrize(
    "program",
    [
        f"{WRONG}{G}f = g\n",
        f"{WRONG}if True:\n{indented(RIGHT, '    ')}",
        f"{WRONG_G}{USES_G}print(f(1))\ng = lambda x: 2 * x\n",
        f"import gc\ngc.disable()\n{RIGHT}",
    ],
)
def test_what_decides_how_the_entry_point_runs_is_no_example(program):
    assert without_examples(program, "f") == program


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("program", "examples"),
    [
        (RIGHT, CHECK),
        (RIGHT, "\f\n1\nprint(f(1))\n"),
        (f"@staticmethod\n{RIGHT}", "a = 1; f(a)\n"),
        ("f = lambda x: 2 * x\n", "print(f(1))\n"),
    ],
)
def test_examples_are_left_out_of_any_whole_program(program, examples, line_end):
    assert without_examples((program + examples).replace("\n", line_end), "f") == program
