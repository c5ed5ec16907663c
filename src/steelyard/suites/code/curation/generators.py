"""Input generators: reads them from a file, or puts the problem of writing one to a model."""

import ast
import json
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.wording import shortened
from steelyard.store.documents import read_text
from steelyard.store.home import Home
from steelyard.store.rows import read_rows
from steelyard.suites.code.curation.trial_inputs import GENERATOR
from steelyard.suites.code.sample_files import read_samples
from steelyard.suites.code.tasks import Task, TaskHead, TaskSet, check_length, id_text, load_task

_PROBLEM = '''\
# A function under test:
#
{solution}
#
# Its arguments must satisfy:
#
{contract}
#
# One valid argument list, as JSON: {example}

def {generator}(scale: int) -> list:
    """Return the list of arguments for one call of `{entry_point}`.

    They must be valid, grow in proportion to `scale`, and make any solution work as hard as it can.
    Use only the standard library, with a fixed seed for anything random.
    """
'''


def generator_problems(tasks: Sequence[TaskHead], home: Home) -> TaskSet:
    """Tasks whose samples are generators, to be asked for as any samples are."""
    problems = [
        replace(task, prompt=_problem(load_task(home, task.digest)), entry_point=GENERATOR)
        for task in tasks
    ]
    digest = digest_json([each.prompt for each in problems])
    return TaskSet("generators", "", digest, None, problems)


def _problem(task: Task) -> str:
    def commented(code: str) -> str:
        return textwrap.indent(textwrap.dedent(code).strip("\n"), "#   ", lambda line: True)

    return _PROBLEM.format(
        solution=commented(task.prompt + task.canonical_solution),
        contract=commented(task.contract.replace("# $_CONTRACT_$", "").rstrip() or "(no contract)"),
        example=shortened(json.dumps(task.base_input[0]), 300),
        generator=GENERATOR,
        entry_point=task.entry_point,
    )


def read_generators(path: Path, tasks: TaskSet) -> tuple[dict[str, list[str]], list[str]]:
    """By task, and the ids that name none. A Python file serves every task."""
    if path.suffix.lower() == ".py":
        source = _with_entry_point(read_text(path))
        return {task.id: [source] for task in tasks.tasks}, []
    found: dict[str, list[str]] = {}
    unused: dict[str, None] = {}
    for task_id, task, text in _rows(path, tasks.find):
        if task is None:
            unused[task_id] = None
        elif (source := _with_entry_point(text)) not in found.setdefault(task.id, []):
            found[task.id].append(source)
    if not found:
        raise InputError(
            f"{path} has no generator for a task that has solutions, such as "
            f"{tasks.tasks[0].id}. Check its ids."
        )
    return found, list(unused)


def _rows(
    path: Path, find: Callable[[str], TaskHead | None]
) -> Iterator[tuple[str, TaskHead | None, str]]:
    if path.is_dir():
        yield from ((each.task_id, task, each.text) for each, task in read_samples(path, find))
        return
    for row in read_rows(path):
        texts = (row.get(name) for name in ("generator", GENERATOR, "solution"))
        text = next((each for each in texts if isinstance(each, str)), None)
        if not (task_id := id_text(row.get("task_id"))) or text is None:
            raise row.error("a row needs a `task_id` and a `generator`, as text. Add them.")
        check_length(row, "generator", text)
        try:
            task = find(task_id)
        except InputError as error:
            raise row.error(str(error)) from None
        yield task_id, task, text


def _with_entry_point(source: str) -> str:
    """Without a function of the usual name, the last one is the generator."""
    # What is wrong with a program is for its own process to find.
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        names = [node.name for node in ast.parse(source).body if type(node) is ast.FunctionDef]
        if names and GENERATOR not in names:
            return f"{source}\nglobals().setdefault({GENERATOR!r}, {names[-1]})\n"
    return source
