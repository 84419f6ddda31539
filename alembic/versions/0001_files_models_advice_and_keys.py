"""Files, models, variants, advice and keys."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def created_at() -> sa.Column:
    return sa.Column("created_at", sa.DateTime(timezone=True), nullable=False)


def upgrade() -> None:
    op.create_table(
        "files",
        sa.Column("id", Name, primary_key=True),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("upload_id", Name, nullable=False, unique=True),
        created_at(),
    )
    op.create_table(
        "file_parts",
        sa.Column("upload_id", Name, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        created_at(),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("id", Name, primary_key=True),
        sa.Column("revision", Name, nullable=False),
        sa.Column("fingerprint", Name, nullable=False),
        sa.Column("live_variant", Name, nullable=False),
        sa.Column("reference_file_id", Name, sa.ForeignKey("files.id")),
        created_at(),
        sa.Column("defaults", sa.JSON, nullable=False),
        sa.Column("definition", sa.Text, nullable=False),
        sa.Column("reference_sample", sa.LargeBinary),
    )
    op.create_table(
        "variants",
        sa.Column("model_id", Name, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", Name, primary_key=True),
        sa.Column("file_id", Name, sa.ForeignKey("files.id"), nullable=False),
        sa.Column("weight", sa.Double, nullable=False),
        sa.Column("search", sa.Text, nullable=False),
        created_at(),
        sa.UniqueConstraint("model_id", "name", "file_id"),
    )
    op.create_table(
        "advice",
        sa.Column("id", Name, primary_key=True),
        sa.Column("model_id", Name, nullable=False),
        sa.Column("variant", Name, nullable=False),
        sa.Column("file_id", Name, nullable=False),
        sa.Column("reference", Name),
        sa.Column("status", sa.Text, nullable=False),
        created_at(),
        sa.Column("body", sa.Text, nullable=False),
        sa.ForeignKeyConstraint(
            ["model_id", "variant", "file_id"], ["variants.model_id", "variants.name", "variants.file_id"]
        ),
    )
    op.create_index("ix_advice_model_id_id", "advice", ["model_id", "id"])
    op.create_index("ix_advice_reference", "advice", ["reference"])
    op.create_table(
        "api_keys",
        sa.Column("id", Name, primary_key=True),
        sa.Column("digest", Name, nullable=False, unique=True),
        created_at(),
    )


def downgrade() -> None:
    for table in ("api_keys", "advice", "variants", "models", "file_parts", "files"):
        op.drop_table(table)
