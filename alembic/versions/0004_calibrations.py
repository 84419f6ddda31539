"""Finished calibrations."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "calibrations",
        sa.Column("id", Name, sa.ForeignKey("jobs.id"), primary_key=True),
        sa.Column("model_id", Name, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
        sa.Column("terms", sa.JSON, nullable=False),
        sa.Column("limits", sa.JSON, nullable=False),
        sa.Column("findings", sa.Text, nullable=False),
        sa.Index("ix_calibrations_model_id", "model_id"),
    )
