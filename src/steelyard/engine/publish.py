"""Turns users' definitions into stored content with a digest."""

import ast
import sys
from collections.abc import Callable
from typing import Any

from steelyard.core.benchmark import Benchmark
from steelyard.core.dataset import Dataset
from steelyard.core.digests import digest_json
from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.program import declaration_of
from steelyard.core.versions import check_name
from steelyard.engine.plan import SourceFile, StoredBenchmark, StoredDataset, StoredProgram
from steelyard.engine.slicing import reached, statements_of
from steelyard.engine.sources import Source, imported_sources, users_source, with_parents
from steelyard.store.artifacts import Artifacts


def store_dataset(dataset: Dataset, artifacts: Artifacts) -> StoredDataset:
    lines = []
    for item in dataset.items:
        try:
            lines.append(to_json((item.id, item.input, item.reference, item.tags)))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(
                f"The item {item.id} of {dataset.name} cannot be stored: {error}."
            ) from None
    digest = artifacts.put("\n".join(lines).encode())
    return StoredDataset(name=dataset.name, digest=digest, size=len(lines))


def store_benchmark(benchmark: Benchmark, artifacts: Artifacts) -> StoredBenchmark:
    dataset = store_dataset(benchmark.dataset, artifacts)
    evaluator = store_program(benchmark.evaluator, artifacts, whole=False)
    reducer = store_program(benchmark.reducer, artifacts, whole=False)
    figures = benchmark.figures and store_program(benchmark.figures, artifacts, whole=False)
    try:
        protocol = dict(from_json(to_json(benchmark.protocol)))
    except (TypeError, ValueError) as error:
        raise InputError(f"The protocol of {benchmark.name} cannot be stored: {error}.") from None
    programs = [evaluator.digest, reducer.digest, figures and figures.digest]
    return StoredBenchmark(
        name=benchmark.name,
        digest=digest_json(dataset.digest, programs, protocol, to_json(benchmark.metrics)),
        dataset=dataset,
        evaluator=evaluator,
        reducer=reducer,
        figures=figures,
        protocol=protocol,
        metrics=list(benchmark.metrics),
    )


def store_program(
    function: Callable[..., Any], artifacts: Artifacts, *, whole: bool
) -> StoredProgram:
    """Unless `whole`, the digest leaves out what the function does not reach in its own file."""
    declared = declaration_of(function)
    module, attribute = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    if module == "__main__" or getattr(sys.modules.get(module), attribute, None) is not function:
        raise InputError(
            f"{function!r} cannot be published. Define it at the top level of a module, "
            "and import it from there."
        )
    name = declared.name or attribute
    check_name("program", name)
    sources: dict[str, Source] = {}
    content: object = [module, declared.revision]
    if entry := users_source(module):
        tree = entry.parse()
        parents = [ast.Import([ast.alias(parent)]) for parent in with_parents(module)]
        sources = {module: entry, **imported_sources(entry, [tree, *parents])}
        if whole:
            content = sorted(source.text for source in sources.values())
        else:
            kept = reached(list(statements_of(tree)), [attribute])
            imported = imported_sources(entry, kept).values()
            content = [list(map(ast.unparse, kept)), [source.text for source in imported]]
    return StoredProgram(
        name=name,
        digest=digest_json(attribute, content, to_json(declared.needs)),
        module=module,
        attribute=attribute,
        needs=declared.needs,
        files={
            name: SourceFile(artifacts.put(source.text.encode()), source.origin, source.is_package)
            for name, source in sources.items()
        },
    )
