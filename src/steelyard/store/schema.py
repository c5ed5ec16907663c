"""The tables as they are today. A change here needs a migration, and `REVISION` set to it."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0004"

metadata = MetaData()

versions = Table(
    "versions",
    metadata,
    Column("kind", String, primary_key=True),
    Column("name", String, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("digest", String, nullable=False),
    Column("manifest", Text, nullable=False),
    Column("created", String, nullable=False),
)

evaluations = Table(
    "evaluations",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("id", String, nullable=False, unique=True),
    *(
        Column(f"{part}_{field}", kind, nullable=False)
        for part in ("benchmark", "dataset", "candidate")
        for field, kind in (("name", String), ("number", Integer), ("digest", String))
    ),
    Column("state", String, nullable=False),
    Column("trials", Integer, nullable=False),
    Column("created", String, nullable=False),
    Column("plan", Text, nullable=False),
    Column("content_key", String),
    Column("provenance", Text, nullable=False),
    Column("summary", Text),
    Column("error", Text),
    Column("runtime", Text),
    Column("item_table", String),
    Column("elapsed_s", Float, nullable=False, default=0.0),
    Column("submitter", String),
    Column("waiting", Text),
    Column("exit_status", Integer),
    Index("evaluations_by_content", "content_key"),
    Index("evaluations_by_benchmark", "benchmark_name", "benchmark_number", "state", "key"),
    sqlite_autoincrement=True,
)


def _evaluation() -> Column[int]:
    return Column("evaluation", ForeignKey("evaluations.key", ondelete="CASCADE"), primary_key=True)


# Trials are numbered in the order of the dataset, an item's repeats together.
answers = Table(
    "answers",
    metadata,
    _evaluation(),
    Column("trial", Integer, primary_key=True, autoincrement=False),
    Column("value", Text),
    Column("error", Text),
    Column("artifacts", Text),
    Column("wall_s", Float),
    Column("cpu_s", Float),
    Column("peak_memory_bytes", BigInteger),
    Column("input_tokens", Integer),
    Column("output_tokens", Integer),
    Column("cost_usd", Float),
    Column("worker", String),
)

scores = Table(
    "scores",
    metadata,
    _evaluation(),
    Column("trial", Integer, primary_key=True, autoincrement=False),
    Column("outcome", String, nullable=False),
    Column("metrics", Text, nullable=False),
    Column("evidence", Text, nullable=False),
    Column("artifacts", Text),
    Column("wall_s", Float),
    Column("worker", String),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", String, primary_key=True),
    Column("digest", String, nullable=False, unique=True),
    Column("role", String, nullable=False),
    Column("created", String, nullable=False),
    Column("expires", String),
    Column("revoked", String),
)

reusable_scores = Table(
    "reusable_scores",
    metadata,
    Column("key", String, primary_key=True),
    Column("outcome", String, nullable=False),
    Column("metrics", Text, nullable=False),
    Column("evidence", Text, nullable=False),
    Column("artifacts", Text),
)

unfinished_runs = Table(
    "unfinished_runs",
    metadata,
    Column("key", String, primary_key=True),
    Column("id", String, nullable=False),
    Column("refresh", Boolean, nullable=False),
    Column("spent_usd", Float, nullable=False),
    Column("started", String, nullable=False),
)

# A row never changes, so a refresh cannot alter what a run beside it has read.
replies = Table(
    "replies",
    metadata,
    Column("prompt", String, primary_key=True),
    Column("sample", Integer, primary_key=True, autoincrement=False),
    Column("run", String, primary_key=True),
    Column("reply", Text, nullable=False),
)

# Alembic's own table. It is declared here so that opening a store need not import Alembic.
revision = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))
