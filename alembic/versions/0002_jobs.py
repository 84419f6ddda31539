"""Jobs, with their chunks and rows."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", Name, primary_key=True),
        sa.Column("kind", Name, nullable=False),
        sa.Column("model_id", Name, nullable=False),
        sa.Column("status", Name, nullable=False),
        sa.Column("step", Name, nullable=False),
        sa.Column("done", sa.BigInteger, nullable=False),
        sa.Column("total", sa.BigInteger),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True)),
        sa.Column("served_at", sa.Double, nullable=False),
        sa.Column("error_code", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("order", sa.Text, nullable=False),
        sa.Column("facts", sa.Text),
        sa.Column("result", sa.Text),
        sa.Index("ix_jobs_status", "status"),
    )
    op.create_table(
        "job_chunks",
        sa.Column("id", Name, primary_key=True),
        sa.Column("job_id", Name, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
        sa.Column("step", Name, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("token", Name),
        sa.Column("free_at", sa.Double, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Index("ix_job_chunks_job_id_step_position_turn", "job_id", "step", "position", "turn"),
    )
    op.create_table(
        "job_rows",
        sa.Column("job_id", Name, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("advice_id", Name, sa.ForeignKey("advice.id", ondelete="CASCADE")),
        sa.Column("reference", Name),
        sa.Column("body", sa.Text, nullable=False),
        sa.Index("ix_job_rows_advice_id", "advice_id"),
        sa.Index("ix_job_rows_reference", "reference"),
    )
