"""Asks a worker what the user's modules hold when they have only been imported."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple

from msgspec import Struct, msgpack

from steelyard.core.digests import digest_bytes, digest_json
from steelyard.core.errors import ProgramError
from steelyard.core.program import Needs
from steelyard.engine.dispatch import LocalExecutor, results_of
from steelyard.engine.fingerprints import Fingerprint, fingerprint
from steelyard.engine.live_values import is_a
from steelyard.engine.loading import StoredSources
from steelyard.engine.plan import SourceFile, StoredProgram
from steelyard.engine.sources import Source
from steelyard.engine.wire import Job

Place = tuple[str, str]
"""A module, and a variable's target in it."""


class Imported(NamedTuple):
    order: list[str]
    """Each module after those that it imports."""
    values: dict[Place, Fingerprint | None]
    """None where there is no such variable."""


class _Question(Struct):
    sources: list[Source]
    imports: list[str]
    places: list[Place]


_known: dict[str, Imported] = {}


def as_imported(
    sources: Mapping[str, Source], places: Sequence[Place], *, again: bool = False
) -> Imported:
    """Answers are kept, as an import may be slow. Those of `again` are from a second import."""
    files = [sources[name] for name in sorted(sources)]
    key = digest_json(list(map(list, files)), os.getcwd(), dict(os.environ), again)
    known = _known[key].values if key in _known else {}
    if asked := [place for place in places if place not in known]:
        imports = [name for name in list(sys.modules) if name in sources]
        found = _answer(_Question(files, imports, asked))
        _known[key] = Imported(found.order, known | found.values)
    return _known[key]


def _answer(question: _Question) -> Imported:
    job = Job(f"{__name__}:Importer", b"")
    with LocalExecutor(1) as worker, suppress(ProgramError):
        (reply,) = results_of(worker, job, [msgpack.encode(question)], "An import")
        return msgpack.decode(reply, type=Imported)
    # An import has ended the worker, which the evaluation will report.
    return Imported(question.imports, dict.fromkeys(question.places))


class Importer:
    """In the worker. It loads the modules as it would for a trial."""

    def __init__(self, settings: bytes) -> None:
        pass

    def __call__(self, unit: bytes, note: object) -> bytes:
        question = msgpack.decode(unit, type=_Question)
        texts, files = {}, {}
        for source in question.sources:
            digest = digest_bytes(source.text.encode())
            texts[digest] = source.text.encode()
            files[source.module] = SourceFile(digest, source.origin, source.is_package)
        loader = StoredSources(texts.__getitem__)
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            for module in question.imports:
                program = StoredProgram(
                    name="",
                    digest="",
                    module=module,
                    attribute="__name__",
                    needs=Needs(),
                    files=files,
                )
                with suppress(Exception, SystemExit):
                    loader.load(program)
            values = {place: _fingerprint_at(place) for place in question.places}
        order = dict.fromkeys(name for name in (*sys.modules, *question.imports) if name in files)
        return msgpack.encode(Imported(list(order), values))


def _fingerprint_at(place: Place) -> Fingerprint | None:
    module, target = place
    path, _, name = f"module.{target}".rpartition(".")
    try:
        owner = eval(path, {"module": sys.modules[module]})
        # A class would hand out its methods bound.
        value = vars(owner)[name] if is_a(owner, type) else getattr(owner, name)
    except Exception:
        return None
    return fingerprint(value)
