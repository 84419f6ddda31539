"""Letters are stored with their documents, and a variant can be held to the lender's own scores."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INDEXES = (
    ["advice_id"],
    ["reference"],
    ["model_id", "id"],
    ["model_id", "reference", "id"],
    ["client", "id"],
    ["created_at"],
    ["issued_on", "id"],
)


def upgrade() -> None:
    op.add_column("variants", sa.Column("parity", sa.JSON))
    op.create_table(
        "letters",
        sa.Column("id", Name),
        sa.Column("advice_id", Name, nullable=False),
        sa.Column("model_id", Name, nullable=False),
        sa.Column("reference", Name),
        sa.Column("client", Name),
        sa.Column("language", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("issued_on", sa.Date, nullable=False),
        sa.Column("honored_until", sa.Date),
        sa.Column("advice_status", sa.Text, nullable=False),
        sa.Column("promised_validity", sa.Double),
        sa.Column("digest", Name),
        sa.Column("replay_key", Name),
        sa.Column("details", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_letters"),
        sa.ForeignKeyConstraint(["advice_id"], ["advice.id"], name="fk_letters_advice_id"),
        sa.UniqueConstraint("digest", name="uq_letters_digest"),
    )
    for columns in INDEXES:
        op.create_index(f"ix_letters_{'_'.join(columns)}", "letters", columns)
    op.create_table(
        "letter_documents",
        sa.Column("letter_id", Name),
        *(sa.Column(format, sa.LargeBinary, nullable=False) for format in ("text", "html", "pdf")),
        sa.PrimaryKeyConstraint("letter_id", name="pk_letter_documents"),
        sa.ForeignKeyConstraint(
            ["letter_id"], ["letters.id"], name="fk_letter_documents_letter_id", ondelete="CASCADE"
        ),
    )
