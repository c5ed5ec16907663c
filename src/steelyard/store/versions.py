"""Published datasets, programs and benchmarks."""

from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, select

from steelyard.core.errors import InputError
from steelyard.core.versions import Kind, Version, parse_reference
from steelyard.core.wording import listed
from steelyard.store.schema import versions


class Published(NamedTuple):
    version: Version
    manifest: str
    created: str


class NumberTaken(InputError):
    """Other content has the number that was asked for."""

    def __init__(self, holder: Published) -> None:
        super().__init__(f"{holder.version} is published with other content.")
        self.holder = holder


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def publish(
    connection: Connection,
    kind: Kind,
    name: str,
    digest: str,
    manifest: str,
    number: int | None = None,
) -> Version:
    """Without a `number`, known content keeps its own, and new content takes the next."""
    published = {each.version.number: each for each in listing(connection, kind, name)}
    if number is None:
        same = (known for known, each in published.items() if each.version.digest == digest)
        number = max(same, default=max(published, default=0) + 1)
    if number not in published:
        connection.execute(
            versions.insert().values(
                kind=kind, name=name, number=number, digest=digest, manifest=manifest, created=now()
            )
        )
    elif published[number].version.digest != digest:
        raise NumberTaken(published[number])
    return Version(name, number, digest)


def listing(connection: Connection, kind: Kind, name: str | None = None) -> list[Published]:
    chosen = select(versions).filter_by(kind=kind).order_by(versions.c.name, versions.c.number)
    rows = connection.execute(chosen if name is None else chosen.filter_by(name=name))
    return [
        Published(Version(row.name, row.number, row.digest), row.manifest, row.created)
        for row in rows
    ]


def find(connection: Connection, kind: Kind, reference: str) -> Published:
    """`NAME@NUMBER`, or `NAME` for its highest number."""
    name, number = parse_reference(reference)
    named = listing(connection, kind, name)
    for each in reversed(named):
        if number in (None, each.version.number):
            return each
    known = [str(each.version) for each in named or listing(connection, kind)]
    advice = f"There are {listed(known)}." if known else "None has been yet."
    raise InputError(f"No {kind} {reference} is published. {advice}")
