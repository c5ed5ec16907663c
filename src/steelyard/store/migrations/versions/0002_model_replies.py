"""Models' replies, and the tokens and cost of an answer."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("answers", sa.Column("input_tokens", sa.Integer))
    op.add_column("answers", sa.Column("output_tokens", sa.Integer))
    op.add_column("answers", sa.Column("cost_usd", sa.Float))
    op.create_table(
        "unfinished_runs",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("id", sa.String, nullable=False),
        sa.Column("refresh", sa.Boolean, nullable=False),
        sa.Column("spent_usd", sa.Float, nullable=False),
        sa.Column("started", sa.String, nullable=False),
    )
    op.create_table(
        "replies",
        sa.Column("prompt", sa.String, primary_key=True),
        sa.Column("sample", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("run", sa.String, primary_key=True),
        sa.Column("reply", sa.Text, nullable=False),
    )
