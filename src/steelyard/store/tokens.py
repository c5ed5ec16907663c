"""A server's tokens. Only their digests are kept."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, select

from steelyard.core.digests import digest_bytes
from steelyard.core.errors import InputError
from steelyard.core.versions import check_name
from steelyard.store.schema import tokens
from steelyard.store.versions import now

Role = Literal["read", "publish", "administer", "worker"]

_ALSO: dict[Role, tuple[Role, ...]] = {
    "read": (),
    "publish": ("read",),
    "administer": ("read", "publish", "worker"),
    "worker": (),
}
_FIELDS = select(*(column for column in tokens.c if column.name != "digest"))


class Token(Struct, frozen=True):
    name: str
    role: Role
    created: str
    expires: str | None
    revoked: str | None

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= now() else "valid"

    def may(self, role: Role) -> bool:
        return role == self.role or role in _ALSO[self.role]


def create(connection: Connection, name: str, role: Role, days: float | None = None) -> str:
    """Returns the secret. It is random, so a quick digest of it is safe to keep."""
    check_name("token", name)
    if (taken := named(connection, name)) and taken.state == "valid":
        raise InputError(f"There is a token {name} already. Revoke it, or give another name.")
    connection.execute(tokens.delete().filter_by(name=name))
    secret = f"sy_{secrets.token_urlsafe(32)}"
    expires = days and (datetime.now(UTC) + timedelta(days)).isoformat(timespec="seconds")
    values = {"name": name, "role": role, "created": now(), "expires": expires}
    connection.execute(tokens.insert().values(digest=digest_of(secret), **values))
    return secret


def revoke(connection: Connection, name: str) -> None:
    if named(connection, name) is None:
        raise InputError(f"There is no token {name}. `steelyard token list` shows them.")
    connection.execute(tokens.update().filter_by(name=name, revoked=None).values(revoked=now()))


def digest_of(secret: str) -> str:
    return digest_bytes(secret.encode(errors="replace"))


def with_digest(connection: Connection, digest: str) -> Token | None:
    row = connection.execute(_FIELDS.filter_by(digest=digest)).first()
    return Token(*row) if row else None


def named(connection: Connection, name: str) -> Token | None:
    row = connection.execute(_FIELDS.filter_by(name=name)).first()
    return Token(*row) if row else None


def listing(connection: Connection) -> list[Token]:
    return [
        Token(*row) for row in connection.execute(_FIELDS.order_by(tokens.c.created, tokens.c.name))
    ]
