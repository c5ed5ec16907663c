"""Turns a task's contract, which is statements about its arguments, into a program."""

import ast
import warnings

from steelyard.core.errors import InputError
from steelyard.suites.code.tasks import Task

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.Assign)

# While the contract runs, the entry point's name means the reference, which it may call.
_CHECKER = """
_the_reference = {name}

def _check_arguments(*arguments):
    global {name}
    {name} = _the_reference
    try:
        _the_contract(*arguments)
    finally:
        {name} = _check_arguments

{name} = _check_arguments
"""


def contract_program(task: Task) -> str:
    """A program whose entry point raises if its arguments break the contract, or returns None.

    The contract sees all that the reference does. It may change its arguments. Nothing runs here.
    """
    reference = task.prompt + task.canonical_solution
    statements = _statements(task)
    definition = "def _the_contract(*arguments): pass"
    if statements:
        parameters, opening = _head(task, _parsed(task, "reference solution", reference))
        function = ast.parse(definition).body[0]
        assert isinstance(function, ast.FunctionDef)
        function.args, function.body = parameters, opening + statements
        definition = ast.unparse(function)
    return f"{reference}\n\n{definition}\n{_CHECKER.format(name=task.entry_point)}"


def has_contract(task: Task) -> bool:
    return bool(_statements(task))


def _statements(task: Task) -> list[ast.stmt]:
    lines = (line for line in task.contract.splitlines() if line.strip()[:1] not in ("", "#"))
    first = next(lines, None)
    if first is None:
        return []
    if not first[0].isspace():
        return _parsed(task, "contract", task.contract).body
    # Under a header, any indent will do, and the text of long strings stays as it is.
    return _parsed(task, "contract", f"if True:\n{task.contract}", added_lines=1).body


def _parsed(task: Task, part: str, source: str, added_lines: int = 0) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line = (getattr(error, "lineno", None) or 1 + added_lines) - added_lines
        raise InputError(
            f"The {part} of {task.task_id} is not valid Python on its line {line} "
            f"({getattr(error, 'msg', error)}). Fix the task."
        ) from None


def _head(task: Task, reference: ast.Module) -> tuple[ast.arguments, list[ast.stmt]]:
    """The entry point's parameters, and what the prompt defines inside its body."""
    prompt_lines = len(task.prompt.splitlines())
    for statement in reversed(reference.body):
        match statement:
            case ast.FunctionDef(name=task.entry_point, args=parameters, body=body):
                given = (each for each in body if each.lineno <= prompt_lines)
                return parameters, [each for each in given if isinstance(each, _DEFINITIONS)]
            case ast.Assign(targets=[ast.Name(id=task.entry_point)], value=ast.Lambda(parameters)):
                return parameters, []
    raise InputError(
        f"The reference solution of {task.task_id} has no top-level `def {task.entry_point}`, "
        "so its contract has no parameters to check. Define it with `def`."
    )
