from contextlib import closing

import pytest
from support.commands import shared
from support.tasks import needs_linux

from steelyard.core.errors import InputError
from steelyard.store.home import Home
from steelyard.suites.code.arguments import restored
from steelyard.suites.code.calls import call_each
from steelyard.suites.code.contracts import contract_program
from steelyard.suites.code.execution import Launcher
from steelyard.suites.code.settings import JudgeSettings
from steelyard.suites.code.tasks import DatasetChoice, Task, load_task, open_tasks

pytestmark = needs_linux
PROMPT = "import math\ndef positive(x):\n    return x > 0\ndef f(x, y=2):\n    import operator\n"


@pytest.fixture(scope="module")
def allowed():
    sandbox = JudgeSettings().sandbox_for(Home(), ())
    with closing(Launcher()) as launcher:

        def check(task, inputs):
            source = contract_program(task)
            results = call_each(launcher, sandbox, source, task.entry_point, inputs, 10)
            return [each == (None, None) for each in results]

        yield check


def task_with(contract, prompt=PROMPT, solution="    return x * y\n"):
    return Task("T/1", prompt, "f", solution, contract, 0, [[1]], [])


@pytest.mark.parametrize(
    "contract",
    [
        "assert x > 0",
        "\n    assert x > 0 # note\n",
        "# note\n\tif x < 0:\n\t\traise ValueError",
        " assert positive(x) and math.isfinite(y)",
        "if x > 0:\n    return 'fine'\nassert False",
        "assert f(x) > 0",
        "assert operator.gt(x, 0)",
    ],
)
def test_a_contract_refuses_only_what_breaks_it(allowed, contract):
    assert allowed(task_with(contract), [[1], [-1], [2, 3]]) == [True, False, True]


@pytest.mark.parametrize("contract", ["", " \n", "  # none\n"])
def test_an_empty_contract_allows_anything(allowed, contract):
    assert allowed(task_with(contract), [[None], [-1]]) == [True, True]


def test_a_reference_may_be_a_lambda(allowed):
    assert allowed(task_with("assert n", "", "f = lambda n: n"), [[1], [0]]) == [True, False]


def test_a_contract_that_is_not_python_is_refused_with_its_line():
    with pytest.raises(InputError, match="contract of T/1 is not valid Python on its line 2"):
        contract_program(task_with("  assert x\n  assert (x y)"))


@pytest.mark.parametrize(("name", "refused"), [("HumanEval", ["HumanEval/116"]), ("Mbpp", [])])
def test_published_contracts_allow_their_base_inputs(allowed, name, refused):
    """One base input of HumanEval/116 is negative, which its contract really does forbid."""
    path = shared(f"data/evalplus/{name}Plus.jsonl.gz")
    heads = open_tasks(DatasetChoice(str(path)), Home()).tasks
    tasks = (load_task(Home(), head.digest) for head in heads)
    found = [t.task_id for t in tasks if not all(allowed(t, restored(t.task_id, t.base_input)))]
    assert found == refused
