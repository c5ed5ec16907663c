"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(kind: type[sa.types.TypeEngine[str]], names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _optional_text(names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text) for name in names.split()]


def _version(part: str) -> list[sa.schema.SchemaItem]:
    number = sa.Column(f"{part}_number", sa.Integer, nullable=False)
    return [*_required(sa.String, f"{part}_name"), number, *_required(sa.String, f"{part}_digest")]


def _trial() -> list[sa.Column[int]]:
    parent = sa.ForeignKey("evaluations.key", ondelete="CASCADE")
    return [
        sa.Column("evaluation", sa.Integer, parent, primary_key=True),
        sa.Column("trial", sa.Integer, primary_key=True, autoincrement=False),
    ]


def _score() -> list[sa.Column[str]]:
    texts = _required(sa.Text, "metrics evidence")
    return [*_required(sa.String, "outcome"), *texts, *_optional_text("artifacts")]


def upgrade() -> None:
    op.create_table(
        "versions",
        sa.Column("kind", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.String, "digest"),
        *_required(sa.Text, "manifest"),
        *_required(sa.String, "created"),
    )
    op.create_table(
        "evaluations",
        sa.Column("key", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, nullable=False, unique=True),
        *_version("benchmark"),
        *_version("dataset"),
        *_version("candidate"),
        *_required(sa.String, "state"),
        sa.Column("trials", sa.Integer, nullable=False),
        *_required(sa.String, "created"),
        *_required(sa.Text, "plan"),
        sa.Column("content_key", sa.String),
        *_required(sa.Text, "provenance"),
        *_optional_text("summary error runtime"),
        sa.Column("item_table", sa.String),
        sa.Column("elapsed_s", sa.Float, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("evaluations_by_content", "evaluations", ["content_key"])
    op.create_table(
        "answers",
        *_trial(),
        *_optional_text("value error artifacts"),
        sa.Column("wall_s", sa.Float),
        sa.Column("cpu_s", sa.Float),
        sa.Column("peak_memory_bytes", sa.BigInteger),
    )
    op.create_table("scores", *_trial(), *_score(), sa.Column("wall_s", sa.Float))
    op.create_table("reusable_scores", sa.Column("key", sa.String, primary_key=True), *_score())
