"""Small programming tasks for the judge's tests. The entry point is always `f`."""

import sys
import textwrap

import pytest

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="the judge needs Linux")


def program(body, prelude=""):
    return (
        f"{textwrap.dedent(prelude)}\ndef f(x):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n"
    )


def task(task_id, body="return 2 * x", base=(1, 2), plus=(3, 4, 5), **fields):
    return {
        "task_id": task_id,
        "prompt": "def f(x):\n",
        "entry_point": "f",
        "canonical_solution": textwrap.indent(body, "    ") + "\n",
        "base_input": [[x] for x in base],
        "plus_input": [[x] for x in plus],
        "atol": 0,
        **fields,
    }
