"""Replaces each sample with the program in it: the work behind `steelyard code sanitize`."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from steelyard.core.errors import InputError
from steelyard.core.wording import counted, listed
from steelyard.report.model import Report
from steelyard.store.files import replacing
from steelyard.store.home import Home
from steelyard.store.rows import file_stem
from steelyard.suites.code.extraction import program_of
from steelyard.suites.code.output_files import write_rows
from steelyard.suites.code.sample_files import Sample, no_samples, read_samples
from steelyard.suites.code.task_finder import TaskFinder

_Rewritten = tuple[Sample, str | None]
"""A sample and its program, which is None if its task is unknown."""


class SanitizeRequest(Struct, frozen=True, kw_only=True):
    samples: Path
    dataset: str | None = None
    mbpp_version: str = "default"
    inplace: bool = False
    output_file: Path | None = None


class _Tally:
    def __init__(self) -> None:
        self.samples = self.changed = 0
        self.no_answer: Counter[str] = Counter()
        self.unknown: Counter[str] = Counter()


def sanitize_samples(request: SanitizeRequest, home: Home) -> Report:
    finder = TaskFinder(request.dataset, home, request.mbpp_version)
    target, tally = _target(request, finder), _Tally()
    rewritten = _rewritten(request.samples, finder, tally)
    try:
        if request.samples.is_dir() and (target.is_dir() or file_stem(target) == target.name):
            _write_folder(request.samples, target, list(rewritten))
        else:
            write_rows(target, (_row(sample, program) for sample, program in rewritten))
    except (PermissionError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(
            f"{target} cannot be written: {error.strerror}. Give another --output-file."
        ) from None
    return _report(tally, target, finder.notes)


def _target(request: SanitizeRequest, finder: TaskFinder) -> Path:
    samples, asked = request.samples, request.output_file
    if request.inplace:
        if asked:
            raise InputError("--inplace and --output-file both say where to write. Give one.")
        return samples
    if asked is None:
        if samples.is_dir():
            return samples.resolve().with_name(f"{samples.resolve().name}-sanitized")
        packed = ".gz" if samples.suffix.lower() == ".gz" else ""
        return samples.with_name(f"{file_stem(samples)}-sanitized.jsonl{packed}")
    if asked.resolve() == samples.resolve():
        raise InputError(f"The output would overwrite {asked}. If you mean that, use --inplace.")
    if any(asked.resolve() == Path(tasks.path).resolve() for tasks in finder.opened.values()):
        raise InputError(f"The output would overwrite {asked}. Give another --output-file.")
    return asked


def _rewritten(path: Path, finder: TaskFinder, tally: _Tally) -> Iterator[_Rewritten]:
    # Copies of a reply tend to be neighbours, as a task's samples are written together.
    program_once = lru_cache(maxsize=256)(program_of)
    for sample, task in read_samples(path, finder.find):
        tally.samples += 1
        if task is None:
            tally.unknown[sample.shown_id] += 1
            yield sample, None
            continue
        program, extracted = program_once(
            sample.text, task, continues_prompt=sample.continues_prompt, sanitize=True
        )
        given = task.prompt + sample.text if sample.continues_prompt else sample.text
        tally.changed += program.strip() != given.strip()
        if not extracted:
            tally.no_answer[task.id] += 1
        yield sample, program
    if not tally.samples:
        raise no_samples(path)


def _row(sample: Sample, program: str | None) -> dict[str, Any]:
    fields = sample.fields or {"task_id": sample.task_id, "solution": sample.text}
    if program is None:
        return fields
    others = {name: value for name, value in fields.items() if name != sample.text_field}
    return {**others, "solution": program}


def _write_folder(source: Path, target: Path, rewritten: list[_Rewritten]) -> None:
    paths = [target / Path(sample.place).relative_to(source) for sample, _ in rewritten]
    if target.resolve() != source.resolve() and (stale := {*target.glob("*/*.py")} - {*paths}):
        raise InputError(
            f"{min(stale)} is not from these samples, and would be scored with them. "
            "Remove it, or give another --output-file."
        )
    for path, (sample, program) in zip(paths, rewritten, strict=True):
        is_unchanged = program is None or program == sample.text
        content = Path(sample.place).read_bytes() if is_unchanged else str(program).encode()
        with replacing(path) as file:
            file.write(content)


def _report(tally: _Tally, target: Path, warnings: list[str]) -> Report:
    if unknown := tally.unknown:
        warnings.append(
            f"Kept {counted(unknown.total(), 'row')} of {counted(len(unknown), 'unknown task')} "
            f"unchanged: {listed(list(unknown))}. To extract their code, give their --dataset."
        )
    if no_answer := tally.no_answer:
        warnings.append(
            f"Found no complete answer in {counted(no_answer.total(), 'sample')}, kept as given: "
            f"{listed(list(no_answer))}."
        )
    return Report(
        warnings=warnings,
        notes=[f"Changed {tally.changed:,} of {counted(tally.samples, 'sample')}: {target}"],
        document={
            "samples": tally.samples,
            "changed": tally.changed,
            "no_answer": dict(no_answer),
            "unknown_tasks": dict(unknown),
            "output_file": str(target),
        },
    )
