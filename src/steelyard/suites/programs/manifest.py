"""A benchmark's `benchmark.json`. Plenty's manifests are read as they are."""

import math
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from steelyard.core.errors import InputError
from steelyard.process.toolchains import Template, split
from steelyard.store.documents import converted, lowered, read_document

FILE_NAME = "benchmark.json"
REFERENCE = "reference"

Size = Annotated[int, Meta(ge=0)]
Name = Annotated[str, Meta(pattern=r"^\w[\w.+-]*$")]


class Check(Struct, frozen=True):
    size: Size
    expected: str
    compare: str = "exact"


class Build(Struct, frozen=True):
    """A reference's own command, in place of a toolchain."""

    command: Template
    kind: str = "c"
    binary: str | None = None
    rustflags: Template = []


class Source(Struct, frozen=True, kw_only=True):
    file: str
    toolchain: str | None = None
    flags: Template = []
    threads: Annotated[int, Meta(ge=1)] = 1


class Reference(Source, frozen=True, kw_only=True):
    build: Build | None = None


class Variant(Source, frozen=True, kw_only=True):
    variant: Name
    blocked_reason: str | None = None


class _Fields(Struct, frozen=True):
    reference: Reference
    check: Check
    sizes: dict[str, Size]
    name: Name | None = None
    status: Literal["ready", "blocked"] = "ready"
    blocked_reason: str | None = None
    input: str = "argument"
    variants: Any = None


class Manifest(Struct, frozen=True, kw_only=True):
    name: str
    folder: Path
    reference: Reference
    variants: list[Variant]
    check: Check
    sizes: dict[str, int]
    tolerance: float | None
    input_from: str | None
    """The benchmark whose output at the same size is this one's standard input."""
    blocked_reason: str | None

    @property
    def expected(self) -> Path:
        return self.folder / self.check.expected

    def size_for(self, mode: str) -> int | None:
        return self.check.size if mode == "check" else self.sizes.get(mode)


def read_manifest(path: Path) -> Manifest:
    document = lowered(read_document(path))
    for name in "status", "input":
        if isinstance(document.get(name), str):
            document[name] = document[name].strip().lower()
    fields = converted(path, document, _Fields)
    _refuse_misspelt(path, document, _Fields)
    _refuse_misspelt(path, document["check"], Check)
    _refuse_misspelt(path, document["reference"], Reference)
    if build := fields.reference.build:
        _refuse_misspelt(path, document["reference"]["build"], Build)
    if fields.status == "blocked" and not fields.blocked_reason:
        raise InputError(f"{path}: a blocked benchmark needs a `blocked_reason`.")
    if not (generated := re.fullmatch(r"argument|(.+)-stdin", fields.input)):
        raise InputError(f"{path}: `input` is {fields.input!r}. Give argument, or NAME-stdin.")
    manifest = Manifest(
        name=fields.name or path.parent.name,
        folder=path.parent.absolute(),
        reference=fields.reference,
        variants=_variants(path, document),
        check=fields.check,
        sizes=fields.sizes,
        tolerance=_tolerance(path, fields.check.compare),
        input_from=generated[1],
        blocked_reason=fields.blocked_reason if fields.status == "blocked" else None,
    )
    if not manifest.expected.is_file():
        raise InputError(f"{path}: `check.expected` names {manifest.expected}, which is no file.")
    commands = [build.command, build.rustflags] if build else []
    try:
        words = list(
            map(split, [*commands, *(s.flags for s in (fields.reference, *manifest.variants))])
        )
    except ValueError as error:
        raise InputError(f"{path}: a `flags` or `command` cannot be split: {error}.") from None
    if build and not words[0]:
        raise InputError(f"{path}: `reference.build.command` is empty. Give the command.")
    return manifest


def _variants(path: Path, document: dict[str, Any]) -> list[Variant]:
    """Those under `variants`, and those under a toolchain's name, as Plenty has them."""
    variants = []
    for key, listed in document.items():
        rows = listed if isinstance(listed, list) else [listed]
        marks = {"variant", "file"} if rows is listed else {"variant"}
        named = any(isinstance(row, dict) and marks & set(row) for row in rows)
        if key == "variants" or (named and key not in _Fields.__struct_fields__):
            for each in converted(path, listed, list[Variant], key):
                toolchain = each.toolchain or (None if key == "variants" else key)
                variants.append(msgspec.structs.replace(each, toolchain=toolchain))
            for row in rows:
                _refuse_misspelt(path, row, Variant)
    return variants


def _refuse_misspelt(path: Path, given: dict[str, Any], shape: type[Struct]) -> None:
    """Other fields are notes. But `flag` for `flags` would silently time another build."""
    for key in given.keys() - shape.__struct_fields__:
        absent = [name for name in shape.__struct_fields__ if name not in given]
        for meant in get_close_matches(key, absent, 1, 0.8):
            raise InputError(f"{path}: there is no field `{key}`. Write `{meant}`.")


def _tolerance(path: Path, rule: str) -> float | None:
    kind, _, number = rule.strip().lower().partition(":")
    if kind == "exact" and not number:
        return None
    try:
        if kind == "float" and 0 <= (tolerance := float(number)) < math.inf:
            return tolerance
    except ValueError:
        pass
    raise InputError(f"{path}: `check.compare` is {rule!r}. Give exact, or such as float:1e-8.")
