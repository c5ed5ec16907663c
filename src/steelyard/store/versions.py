"""Published datasets, programs and benchmarks."""

from datetime import UTC, datetime

from sqlalchemy import Connection, select

from steelyard.core.versions import Kind, Version
from steelyard.store.schema import versions


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def publish(connection: Connection, kind: Kind, name: str, digest: str, manifest: str) -> Version:
    """The version that holds this content. New content takes the next number."""
    named = select(versions.c.number, versions.c.digest).filter_by(kind=kind, name=name)
    published = {row.number: row.digest for row in connection.execute(named)}
    if numbers := [number for number, known in published.items() if known == digest]:
        return Version(name, max(numbers), digest)
    number = max(published, default=0) + 1
    connection.execute(
        versions.insert().values(
            kind=kind, name=name, number=number, digest=digest, manifest=manifest, created=now()
        )
    )
    return Version(name, number, digest)
