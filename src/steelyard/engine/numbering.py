"""Gives an evaluation's parts their version numbers, or says why it cannot."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection

from steelyard.core.errors import InputError
from steelyard.core.jsonvalues import from_json, to_json
from steelyard.core.versions import Kind, Version
from steelyard.core.wording import listed
from steelyard.engine.plan import StoredBenchmark, StoredDataset, StoredProgram
from steelyard.store import versions

Part = StoredBenchmark | StoredDataset | StoredProgram

_MAX_NUMBER = 999_999_999


def numbered(
    connection: Connection, parts: Mapping[Kind, Part], number: int | None = None
) -> dict[Kind, Version]:
    """A candidate takes the `number`. Another part takes it only if its content is new."""
    if number is not None and not 1 <= number <= _MAX_NUMBER:
        raise InputError(f"The version is {number}. Give a whole number from 1 up.")
    found, refusals = {}, []
    for kind, part in parts.items():
        known = {each.version.digest for each in versions.listing(connection, kind, part.name)}
        asked = number if kind == "candidate" or part.digest not in known else None
        manifest = to_json(part)
        try:
            found[kind] = versions.publish(
                connection, kind, part.name, part.digest, manifest, asked
            )
        except versions.NumberTaken as taken:
            changed = list(changes(from_json(taken.holder.manifest), from_json(manifest)))
            whole = "its items" if kind == "dataset" else "its source"
            refusals.append(
                f"The {kind} {taken.holder.version} is published with other content: "
                f"{listed(changed or [whole])} changed."
            )
    if refusals:
        advice = "Give an unused --version, or leave it out to take the next."
        raise InputError("\n".join([*refusals, advice]))
    return found


def changes(old: Any, new: Any) -> Iterator[str]:
    """What differs between two manifests, in words."""
    old = old or {}
    for name in "dataset", "evaluator", "reducer", "figures":
        if (old.get(name) or {}).get("digest") != (new.get(name) or {}).get("digest"):
            yield f"the {name} {(new[name] or old[name])['name']}"
    for name, words in (
        ("protocol", "the protocol"),
        ("metrics", "the metrics"),
        ("needs", "limits"),
    ):
        if old.get(name) != new.get(name):
            yield words
    before = {file["digest"] for file in old.get("files", {}).values()}
    yield from (f["origin"] for f in new.get("files", {}).values() if f["digest"] not in before)
