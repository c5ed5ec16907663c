"""Brings a store that an earlier release wrote up to today's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection

from steelyard.core.errors import InputError


def upgrade(connection: Connection) -> None:
    """All steps run in the caller's transaction, so a kill leaves the store as it was."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        raise InputError(
            f"The store {connection.engine.url.database} was written by a newer Steelyard. "
            "Upgrade Steelyard, or set STEELYARD_HOME to another folder."
        ) from None
