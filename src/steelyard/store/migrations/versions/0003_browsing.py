"""An index for listing a benchmark's evaluations."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    columns = ["benchmark_name", "benchmark_number", "state", "key"]
    op.create_index("evaluations_by_benchmark", "evaluations", columns)
