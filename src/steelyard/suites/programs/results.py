"""A run's results, which also serve as a baseline. The format extends Plenty's."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from steelyard.core.errors import InputError
from steelyard.process.launch import Measured
from steelyard.store.documents import converted, lowered, read_document
from steelyard.store.files import writing
from steelyard.suites.programs.suite import Selection

SCHEMA = 1

Amount = Annotated[float, Meta(ge=0, le=1e300)]
Status = Literal["ok", "skipped", "failed", "blocked"]


class ProgramResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Status = "ok"
    reason: str | None = None
    median_s: Amount | None = None
    min_s: Amount | None = None
    runs: list[Amount] = []
    user_s: float | None = None
    cpu_s: float | None = None
    min_cpu_s: float | None = None
    cpu_runs: list[float] = []
    max_rss_kb: int | None = None
    rss_runs_kb: list[int] = []
    instructions: Annotated[int, Meta(ge=0)] | None = None
    cycles: int | None = None
    threads: int | None = None
    flags: str | list[str] | None = None
    build: str | None = None
    matches_reference: bool | None = None
    ratio_to_reference: Amount | None = None

    @property
    def works(self) -> bool:
        return self.status == "ok" and self.matches_reference is not False


class BenchmarkResult(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: Literal["ready", "blocked", "invalid"]
    """It is invalid if its manifest is."""
    size: int | None = None
    input_digest: str | None = None
    site_size: int | None = None
    reference_build: str | None = None
    reference_digest: str | None = None
    """Of its source file."""
    reference_code_digest: str | None = None
    """Of what was built from that, and of the libraries and modules that it loads."""
    reference_origin_digest: str | None = None
    """The same, with all that its build read in the place of what was built."""
    blocked_reason: str | None = None
    reason: str | None = None
    programs: dict[str, ProgramResult] = field(default_factory=dict)


class Results(Struct, frozen=True, kw_only=True):
    schema: int
    date: str | None = None
    mode: str | None = None
    repeats: int | None = None
    commit: str | None = None
    dirty: bool | None = None
    versions: dict[str, Any] = {}
    flags: dict[str, Any] = {}
    machine: dict[str, Any] = {}
    meter: str = "hardware"
    """Plenty's files name none, and their counts are the processor's."""
    selection: Selection = field(default_factory=Selection)
    evaluation: str | None = None
    benchmarks: dict[str, BenchmarkResult]


def timing_fields(runs: Sequence[Measured]) -> dict[str, Any]:
    wall_s = [round(run.wall_s, 7) for run in runs]
    cpu_s = [round(run.user_s + run.system_s, 6) for run in runs]
    peaks_kb = [run.peak_memory_bytes >> 10 for run in runs]
    return {
        "median_s": median(wall_s),
        "min_s": min(wall_s),
        "runs": wall_s,
        "user_s": median(run.user_s for run in runs),
        "cpu_s": median(cpu_s),
        "min_cpu_s": min(cpu_s),
        "cpu_runs": cpu_s,
        "max_rss_kb": max(peaks_kb),
        "rss_runs_kb": peaks_kb,
    }


def read_results(path: Path) -> Results:
    document = _fields(path, read_document(path), "")
    if "benchmarks" not in document:
        raise InputError(f"{path} has no `benchmarks`. Give a file from `programs run --output`.")
    if document.get("schema") not in (SCHEMA, str(SCHEMA)):
        raise InputError(
            f"{path} has `schema` {document.get('schema')}, and only {SCHEMA} is known."
        )
    named = converted(path, document["benchmarks"], dict[str, Any], "benchmarks")
    benchmarks = {
        name: _benchmark(path, each, f"benchmarks.{name}") for name, each in named.items()
    }
    header = converted(path, lowered(document | {"benchmarks": {}}), Results)
    return replace(header, benchmarks=benchmarks)


def _benchmark(path: Path, given: Any, place: str) -> BenchmarkResult:
    """Program by program, for an error to name it."""
    fields, programs = _fields(path, given, place), {}
    named = converted(path, fields.pop("programs", {}), dict[str, Any], f"{place}.programs")
    for name, each in named.items():
        inner = f"{place}.programs.{name}"
        programs[name] = converted(path, _fields(path, each, inner), ProgramResult, inner)
    return replace(converted(path, fields, BenchmarkResult, place), programs=programs)


def _fields(path: Path, given: Any, place: str) -> dict[str, Any]:
    """Their letter case makes no difference, though that of benchmarks' names does."""
    named = converted(path, given, dict[str, Any], place)
    fields = {key.strip().lower(): value for key, value in named.items()}
    if isinstance(status := fields.get("status"), str):
        fields["status"] = status.strip().lower()
    return fields


def write_results(path: Path, results: Results) -> None:
    with writing(path) as file:
        file.write(json.dumps(msgspec.to_builtins(results), indent=1).encode() + b"\n")
