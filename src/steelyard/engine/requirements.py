"""The installed packages that a published program imports, found without running it."""

import ast
import sys
from collections.abc import Iterable, Iterator

from steelyard.engine.plan import StoredProgram
from steelyard.engine.slicing import reached, statements_of
from steelyard.store.artifacts import Artifacts


def packages_of(program: StoredProgram, artifacts: Artifacts) -> set[str]:
    """Their top-level names. An import that depends on an `if` or a `try` may not be needed."""
    if not program.files:
        return {program.module.partition(".")[0]}
    found: set[str] = set()
    for name, file in program.files.items():
        try:
            module = ast.parse(artifacts.get(file.digest))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue  # loading it will say so
        found.update(_imported(module.body))
        if name == program.module:
            used = reached(list(statements_of(module)), [program.attribute])
            functions = (
                each for each in used if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)
            )
            found.update(_imported(inner for each in functions for inner in each.body))
    own = {name.partition(".")[0] for name in program.files}
    return found - own - sys.stdlib_module_names


def _imported(statements: Iterable[ast.stmt]) -> Iterator[str]:
    for each in statements:
        if isinstance(each, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in each.names)
        elif isinstance(each, ast.ImportFrom) and each.module and not each.level:
            yield each.module.partition(".")[0]
