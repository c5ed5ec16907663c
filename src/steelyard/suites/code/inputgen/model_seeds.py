"""Asks a model for inputs. Its replies are read as literals, and never run."""

import ast
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from msgspec import Struct

from steelyard.llm.accounts import Account, Estimate, account_of, estimate_for
from steelyard.llm.asking import Asking, Order
from steelyard.llm.backends import open_backend
from steelyard.llm.messages import Prompt
from steelyard.llm.model import Abilities, Model
from steelyard.store.database import Database
from steelyard.store.home import Home
from steelyard.suites.code.tasks import Task, TaskSet, load_task

_EXAMPLES, _LONGEST_EXAMPLE, _LONGEST_LINE = 5, 300, 10_000
_WAIT_S = 0.2


class SeedRequest(Struct, frozen=True, kw_only=True):
    model: Model
    order: Order
    count: int
    """Inputs to ask for in each reply, and the most to take from it."""

    def prompts(self, task_set: TaskSet, home: Home, abilities: Abilities) -> list[Prompt]:
        tasks = (load_task(home, head.digest) for head in task_set.tasks)
        return [_prompt(task, self.count, abilities.chats) for task in tasks]


class Suggestions(NamedTuple):
    by_task: Sequence[list[list[Any]]]
    account: Account
    pinned: bool


@contextmanager
def suggestions(request: SeedRequest, task_set: TaskSet, home: Home) -> Iterator[Suggestions]:
    """The model's run is finished only when the block succeeds, so no reply is paid for twice."""
    with Database(home) as database:
        backend = open_backend(request.model)
        prompts = request.prompts(task_set, home, backend.abilities())
        asking = Asking(database, backend, prompts, request.order)
        with asking.running():
            with closing(asking.arrivals(_WAIT_S)) as batches:
                for _ in batches:
                    pass
            by_task = [
                [
                    arguments
                    for _, reply in sorted(asking.cache.get(position).items())
                    for arguments in inputs_in(reply.text, task.entry_point)[: request.count]
                ]
                for position, task in enumerate(task_set.tasks)
            ]
            yield Suggestions(by_task, account_of(asking), asking.pinned)


def estimate(request: SeedRequest, task_set: TaskSet, home: Home) -> Estimate:
    with Database(home) as database:
        return estimate_for(
            database, request.model, lambda a: request.prompts(task_set, home, a), request.order
        )


def inputs_in(reply: str, entry_point: str) -> list[list[Any]]:
    """The arguments of each line that calls the entry point on literals, as JSON holds them."""
    found = (_arguments(line, entry_point) for line in reply.splitlines())
    return [arguments for arguments in found if arguments is not None]


def _arguments(line: str, entry_point: str) -> list[Any] | None:
    start = line.find(f"{entry_point}(")
    if start < 0 or len(line) > _LONGEST_LINE:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(line[start:].rstrip("` "))
        call = next(node for node in ast.walk(tree) if isinstance(node, ast.Call))
        if call.keywords:
            return None
        values = [ast.literal_eval(argument) for argument in call.args]
        arguments: list[Any] = json.loads(json.dumps(values, allow_nan=False))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, StopIteration):
        return None
    return arguments


def _prompt(task: Task, count: int, chat: bool) -> Prompt:
    calls = (f"{task.entry_point}({', '.join(map(repr, each))})\n" for each in task.base_input)
    examples = "".join([call for call in calls if len(call) <= _LONGEST_EXAMPLE][:_EXAMPLES])
    code = f"{task.prompt}{task.canonical_solution}".strip()
    if not chat:
        text = f"{code}\n\n# Calls that test its corner cases:\n{examples}"
        return Prompt(text=text, chat=False, stop=("\n\n",))
    rules = f"Its arguments must pass:\n```python\n{task.contract}\n```\n" if task.contract else ""
    return Prompt(
        text=f"```python\n{code}\n```\n{rules}These calls test it:\n```python\n{examples}```\n"
        f"Write {count} more calls that a subtly wrong implementation would get wrong. "
        "Put each on a line of its own, with only literals as positional arguments."
    )
