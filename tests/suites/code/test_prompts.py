import pytest

from steelyard.cli.model_options import generation_options, model_options, order_options
from steelyard.llm.model import Abilities
from steelyard.suites.code.tasks import TaskHead

TASK = TaskHead("T/0", '\n\ndef f(x):\n    """Doubles."""  \n\n', "f", "")
PROBLEM = 'def f(x):\n    """Doubles."""\n'


def prompt(abilities, **flags):
    request = generation_options(model=model_options("m"), order=order_options(), **flags)
    return request.prompts([TASK], abilities)[0]


def test_a_prompt_is_stripped_and_ends_in_one_newline():
    assert prompt(Abilities(chats=False, continues=True)).text == PROBLEM
    assert prompt(Abilities(), instruction_prefix="Go:").text == f"Go:\n```python\n{PROBLEM}```"


@pytest.mark.parametrize(("start", "prefill"), [("Here:", "Here:\n```python\n"), ("", "")])
def test_a_local_chat_models_answer_is_begun_for_it_unless_that_is_declined(start, prefill):
    asked = prompt(Abilities(prefills=True), response_prefix=start, system_prompt="Be brief.")
    assert (asked.prefill, asked.system) == (prefill, "Be brief.")
    assert asked.stop == (("\n```\n",) if prefill else ())
