"""Turns users' definitions into stored content with a digest."""

import ast
import functools
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from steelyard.core.benchmark import Benchmark
from steelyard.core.digests import digest_bytes, digest_json
from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.program import declaration_of
from steelyard.core.versions import check_name
from steelyard.engine.capturing import capture
from steelyard.engine.items import store_dataset
from steelyard.engine.literals import importable
from steelyard.engine.live_values import is_a
from steelyard.engine.module_state import as_changed
from steelyard.engine.package_state import settings_for
from steelyard.engine.plan import SourceFile, StoredBenchmark, StoredDataset, StoredProgram
from steelyard.engine.slicing import (
    bound_names,
    called_names,
    canonical,
    reached,
    statements_of,
    stored_names,
    used_names,
)
from steelyard.engine.sources import Source, imported_sources, users_source, with_parents
from steelyard.store.artifacts import Artifacts

_READS_A_FILE = re.compile(r"\b(open|read\w*|load\w*)$")


def store_benchmark(benchmark: Benchmark, artifacts: Artifacts) -> StoredBenchmark:
    try:
        protocol = dict(from_json(to_json(benchmark.protocol)))
    except (TypeError, ValueError) as error:
        raise InputError(f"The protocol of {benchmark.name} cannot be stored: {error}.") from None
    dataset = store_dataset(benchmark.dataset, artifacts)
    stored = StoredBenchmark(
        name=benchmark.name,
        digest="",
        dataset=dataset,
        evaluator=store_program(benchmark.evaluator, artifacts, whole=False),
        reducer=store_program(benchmark.reducer, artifacts, whole=False),
        figures=benchmark.figures and store_program(benchmark.figures, artifacts, whole=False),
        protocol=protocol,
        metrics=list(benchmark.metrics),
    )
    return with_dataset(stored, dataset)


def with_dataset(benchmark: StoredBenchmark, dataset: StoredDataset) -> StoredBenchmark:
    programs = (benchmark.evaluator, benchmark.reducer, benchmark.figures)
    rule = (
        [each and each.digest for each in programs],
        benchmark.protocol,
        to_json(benchmark.metrics),
    )
    return replace(benchmark, dataset=dataset, digest=digest_json(dataset.digest, rule))


def store_program(
    function: Callable[..., Any],
    artifacts: Artifacts,
    *,
    whole: bool,
    found_at: tuple[str, str] | None = None,
) -> StoredProgram:
    """Unless `whole`, the digest leaves out what the function does not reach in its own file.

    `found_at` is the module and the name that the user gave it by.
    """
    if not callable(function):
        raise InputError(f"A program must be a function, not a {type(function).__name__}.")
    declared = declaration_of(function)
    name = declared.name or (found_at[1] if found_at else _name_of(function))
    check_name("program", name)
    module, attribute, entry = _entry(function, found_at)
    sources: dict[str, Source] = {}
    content: object = [module, declared.revision]
    if entry:
        tree = entry.parse()
        parents = [ast.Import([ast.alias(parent)]) for parent in with_parents(module)]
        sources = {module: entry, **imported_sources(entry, [tree, *parents])}
        sources = as_changed(sources, attribute)
        for parent in with_parents(module):
            folder = os.path.join(os.path.dirname(entry.origin), "__init__.py")
            sources.setdefault(parent, Source(parent, folder, "", is_package=True))
        settings = settings_for("".join(source.text for source in sources.values()))
        # A scoring rule is not changed by what the script sets for the candidate's sake.
        _append(sources, module, "".join(settings) if whole else settings.named)
        content = _content(sources, module, attribute, whole=whole)
        _append(sources, module, "" if whole else settings.limits)
    return StoredProgram(
        name=name,
        digest=digest_json(attribute, content, to_json(declared.needs)),
        module=module,
        attribute=attribute,
        needs=declared.needs,
        files={
            name: SourceFile(artifacts.put(s.text.encode()), s.origin, s.is_package, s.is_captured)
            for name, s in sources.items()
        },
    )


def _append(sources: dict[str, Source], module: str, text: str) -> None:
    sources[module] = sources[module]._replace(text=sources[module].text + text)


def _name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return re.sub("[<>]", "", getattr(function, "__name__", type(function).__name__))


def _entry(function: Any, found_at: tuple[str, str] | None) -> tuple[str, str, Source | None]:
    """The module and the name that a worker loads it by. An installed module has no source."""
    name = getattr(function, "__name__", None)
    if not found_at and importable(function, name):
        found_at = (function.__module__, str(name))
    if found_at:
        return *found_at, users_source(found_at[0])
    text, attribute, origin = capture(function)
    module = f"_captured_{digest_bytes(text.encode())[:16]}"
    return module, attribute, Source(module, origin, text, is_captured=True)


def _content(sources: dict[str, Source], module: str, attribute: str, *, whole: bool) -> object:
    entry = sources[module]
    if whole and not entry.is_captured:
        return sorted(source.text for source in sources.values())
    statements = list(statements_of(entry.parse()))
    kept = reached(statements, [attribute, *_imported_for_effect(statements, sources)])
    imported = [sources[name].text for name in imported_sources(entry, kept)]
    return [
        canonical(kept),
        imported,
        _loaded_values(kept, "__main__" if entry.is_captured else module),
    ]


def _imported_for_effect(statements: list[ast.stmt], sources: dict[str, Source]) -> set[str]:
    """The user's modules that are imported and never named, as one that registers rules is."""
    used = {name for statement in statements for name in used_names(statement)}
    imports = (each for each in statements if isinstance(each, ast.Import))
    return {
        n for each in imports if each.names[0].name in sources for n in bound_names(each)
    } - used


def _loaded_values(kept: list[ast.stmt], module: str) -> list[str]:
    """What the statements read from files. A scoring rule changes with its thresholds."""
    values, variables = [], getattr(sys.modules.get(module), "__dict__", {})
    for statement in kept:
        calls = called_names(statement)
        if not hasattr(statement, "decorator_list") and any(map(_READS_A_FILE.search, calls)):
            for name in sorted(variables.keys() & stored_names(statement)):
                if is_a(variables[name], int | float | str | list | tuple | dict | set):
                    with suppress(TypeError, ValueError, RecursionError):
                        values.append(digest_json(to_json(variables[name])))
    return values
