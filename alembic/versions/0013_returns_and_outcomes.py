"""Returns and the outcomes of loans are stored, and a model's promise can be stopped by its results."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INDEXES = {
    "letters": [["model_id", "applicant", "id"]],
    "returns": [
        ["letter_id"],
        ["reference"],
        ["model_id", "id"],
        ["model_id", "applicant", "id"],
        ["model_id", "tested_promise", "letter_id", "decision"],
        ["client", "id"],
        ["created_at"],
    ],
    "outcomes": [["reference"], ["created_at"]],
}


def upgrade() -> None:
    op.add_column("models", sa.Column("promise_watch", sa.Text))
    op.add_column("letters", sa.Column("applicant", Name, nullable=False, server_default=""))
    op.add_column("letters", sa.Column("has_plan", sa.Boolean, nullable=False, server_default=sa.true()))
    op.execute(
        "UPDATE letters SET applicant = coalesce(reference, advice_id), "
        "has_plan = advice_status IN ('robust', 'not_robust')"
    )
    op.create_table(
        "returns",
        sa.Column("id", Name),
        sa.Column("letter_id", Name, nullable=False),
        sa.Column("model_id", Name, nullable=False),
        sa.Column("reference", Name),
        sa.Column("applicant", Name, nullable=False),
        sa.Column("client", Name),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("followed", sa.Boolean, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        sa.Column("tested_promise", sa.Double),
        sa.Column("replay_key", Name),
        sa.Column("body", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_returns"),
        sa.ForeignKeyConstraint(["letter_id"], ["letters.id"], name="fk_returns_letter_id"),
    )
    op.create_table(
        "outcomes",
        sa.Column("id", Name),
        sa.Column("model_id", Name, nullable=False),
        sa.Column("reference", Name, nullable=False),
        sa.Column("client", Name),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_made", sa.Boolean, nullable=False),
        sa.Column("defaulted", sa.Boolean),
        sa.Column("score", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_outcomes"),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], name="fk_outcomes_model_id", ondelete="CASCADE"),
        sa.UniqueConstraint("model_id", "reference", name="uq_outcomes_model_id_reference"),
    )
    for table, indexes in INDEXES.items():
        for columns in indexes:
            op.create_index(f"ix_{table}_{'_'.join(columns)}", table, columns)
