"""A manifest of tasks. Calor's task manifests are read as they are."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import UNSET, Struct
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.core.wording import listed
from steelyard.store.documents import read_document
from steelyard.suites.pairs.fields import fitted, folded_key, folded_keys

Suite = Literal["completion", "safety", "effects"]
SUITES: tuple[Suite, ...] = get_args(Suite)
BUNDLED = Path(__file__).parents[1] / "bundled_tasks"

_OPEN_CASE_KEYS = {"input", "expectscontractviolation", "isedgecase", "description"}
_NUMERIC_TYPES = {"int", "long", "float", "double", "decimal", "i32", "i64", "f32", "f64"}


class Case(Struct, frozen=True, rename="camel"):
    input: list[Any]
    expected: Any = UNSET
    """Without one, any normal return passes."""
    expects_contract_violation: bool = False


class Signature(Struct, frozen=True, rename="camel"):
    function_name: str
    parameter_types: list[str] | None = None
    return_type: str = ""


class Weights(Struct, frozen=True, rename="camel"):
    compilation: float = 0.3
    test_cases: float = 0.5
    contracts: float = 0.2


class Tests(Struct, frozen=True, rename="camel", kw_only=True):
    """What a program is scored on."""

    expected_signature: Signature
    test_cases: list[Case]
    scoring: Weights = Weights()


class Task(Tests, frozen=True, kw_only=True):
    id: str | int
    name: str = ""
    category: str = ""
    difficulty: int | None = None
    prompt: str = ""
    """The same for every language. It wins over `prompts`."""
    prompts: dict[str, str] = {}
    tags: list[str] = []
    solutions: dict[str, str] = {}
    """A file for each language."""

    @property
    def tests(self) -> Tests:
        return Tests(**{name: getattr(self, name) for name in Tests.__struct_fields__})


class _File(Struct, frozen=True):
    tasks: list[dict[str, Any]]
    description: str = ""
    suite: Suite | None = None
    languages: list[str] = []


class Manifest(Struct, frozen=True, kw_only=True):
    name: str
    path: Path
    suite: Suite
    languages: list[str]
    tasks: list[Task]
    left_out: list[str] = []


class Selection(Struct, frozen=True, kw_only=True):
    categories: Sequence[str] = ()
    tasks: Sequence[str] = ()
    """Ids or names, which may have wildcards."""
    limit: int | None = None


def open_manifest(given: Path | None, suite: Suite | None = None) -> Manifest:
    """By default, the bundled one of the suite."""
    path = Path(os.path.expanduser(given or BUNDLED / f"{suite or 'completion'}.json")).absolute()
    file = fitted(path, read_document(path), _File)
    if not file.tasks:
        raise InputError(f"{path} lists no task under `tasks`.")
    tasks: dict[str, Task] = {}
    for number, row in enumerate(file.tasks):
        task = fitted(path, row, Task, place := f"tasks[{number}]")
        if problem := _problem(task) or _misspelling(task, folded_keys(row)["testcases"]):
            raise InputError(f"{path}: in `{place}`, {problem}")
        if tasks.setdefault(str(task.id), task) is not task:
            raise InputError(f"{path}: the `id` {task.id} is there twice. Give each task its own.")
    return Manifest(
        name=path.stem if given else "tasks",
        path=path,
        suite=suite or file.suite or _suite_shown(path, file),
        languages=file.languages,
        tasks=list(tasks.values()),
    )


def selected(manifest: Manifest, selection: Selection) -> Manifest:
    tasks = manifest.tasks
    tasks = _matching("--category", selection.categories, [(t, [t.category]) for t in tasks])
    tasks = _matching("--task", selection.tasks, [(t, [str(t.id), t.name]) for t in tasks])
    tasks = tasks[: selection.limit]
    kept = {task.id for task in tasks}
    left_out = [str(task.id) for task in manifest.tasks if task.id not in kept]
    return replace(manifest, tasks=tasks, left_out=left_out)


def _matching(
    flag: str, patterns: Sequence[str], named: Sequence[tuple[Task, list[str]]]
) -> list[Task]:
    def fits(pattern: str, names: list[str]) -> bool:
        return any(name == pattern or fnmatchcase(name.lower(), pattern.lower()) for name in names)

    for pattern in patterns:
        if not any(fits(pattern, names) for _, names in named):
            choices = listed(list(dict.fromkeys(names[0] for _, names in named)))
            raise InputError(f"{flag} {pattern} matches no task. Choose from {choices}.")
    return [task for task, names in named if any(fits(each, names) for each in patterns or "*")]


def _problem(task: Task) -> str | None:
    weights, signature = task.scoring, task.expected_signature
    types = signature.parameter_types
    if not task.prompt.strip() and not task.prompts:
        return "there is no `prompt`. Add it."
    if not task.test_cases:
        return "`testCases` is empty. Add a case."
    if not re.fullmatch(r"[^\W\d]\w*", signature.function_name):
        return "`functionName` is not a name. Give letters, digits and underscores."
    arity = len(task.test_cases[0].input if types is None else types)
    for number, case in enumerate(task.test_cases):
        if len(case.input) != arity:
            return f"`testCases[{number}].input` has {len(case.input)} values. Give {arity}."
        typed = [
            *zip(types or (), case.input, strict=False),
            (signature.return_type, case.expected),
        ]
        for kind, value in () if case.expects_contract_violation else typed:
            if kind.lower() in _NUMERIC_TYPES and isinstance(value, str):
                return f"`testCases[{number}]` has the text {value!r} as its {kind}. Give a number."
    if not all(0 <= w <= 1 for w in (weights.compilation, weights.test_cases, weights.contracts)):
        return "`scoring` has a weight below 0 or above 1. Give numbers from 0 to 1."
    if not weights.compilation + weights.test_cases:
        return "`scoring` gives no weight to `compilation` or `testCases`. Give one above 0."
    return None


def _misspelling(task: Task, given: Sequence[dict[str, Any]]) -> str | None:
    """A case that expects nothing passes on any return, so a slip must not make one."""
    for number, (case, keys) in enumerate(zip(task.test_cases, given, strict=True)):
        unknown = sorted(key for key in keys if folded_key(key) not in _OPEN_CASE_KEYS)
        if unknown and case.expected is UNSET and not case.expects_contract_violation:
            return (
                f"`testCases[{number}]` has `{unknown[0]}` but no `expected`, so any result would "
                "pass. Name it `expected` or `expectsContractViolation`, or remove it."
            )
    return None


def _suite_shown(path: Path, file: _File) -> Suite:
    """By the file's name, or the first word of its description."""
    words = {*re.split(r"[\W_]+", path.stem.lower()), *file.description.lower().split()[:1]}
    if words & {"effect", "effects"}:
        return "effects"
    return "safety" if "safety" in words else "completion"
