"""Tokens, who submitted an evaluation and what it waits for, and which worker ran a trial."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("answers", sa.Column("worker", sa.String))
    op.add_column("scores", sa.Column("worker", sa.String))
    op.add_column("evaluations", sa.Column("submitter", sa.String))
    op.add_column("evaluations", sa.Column("waiting", sa.Text))
    op.add_column("evaluations", sa.Column("exit_status", sa.Integer))
    op.create_table(
        "tokens",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        sa.Column("role", sa.String, nullable=False),
        sa.Column("created", sa.String, nullable=False),
        sa.Column("expires", sa.String),
        sa.Column("revoked", sa.String),
    )
