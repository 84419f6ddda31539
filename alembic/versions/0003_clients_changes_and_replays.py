"""Clients and scopes of keys, the origin of advice, the change log, and replayed responses."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Moment = sa.DateTime(timezone=True)
ORIGIN = ("client", "idempotency_key", "fingerprint")


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("client", Name, nullable=False, server_default="operator"))
    op.add_column("api_keys", sa.Column("scope", sa.Text, nullable=False, server_default="manage"))
    op.add_column("api_keys", sa.Column("rate", sa.Integer))
    op.add_column("api_keys", sa.Column("revoked_at", Moment))
    for name in ORIGIN:
        op.add_column("advice", sa.Column(name, Name))
    op.create_index("ix_advice_client_id", "advice", ["client", "id"])
    op.create_index("ix_advice_created_at", "advice", ["created_at"])
    keyed = sa.text("idempotency_key IS NOT NULL")
    op.create_index(
        "ix_advice_idempotency_key",
        "advice",
        ["idempotency_key"],
        unique=True,
        sqlite_where=keyed,
        postgresql_where=keyed,
    )
    op.create_table(
        "changes",
        sa.Column("id", Name, primary_key=True),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("client", Name, nullable=False),
        sa.Column("key_id", Name),
        sa.Column("request_id", sa.Text),
        sa.Column("operation", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("confirmed", sa.Boolean, nullable=False),
    )
    op.create_table(
        "replays",
        sa.Column("key", Name, primary_key=True),
        sa.Column("holder", Name, nullable=False),
        sa.Column("expires_at", Moment, nullable=False),
        sa.Column("fingerprint", Name),
        sa.Column("status", sa.Integer),
        sa.Column("body", sa.LargeBinary),
    )


def downgrade() -> None:
    op.drop_table("replays")
    op.drop_table("changes")
    for index in ("client_id", "created_at", "idempotency_key"):
        op.drop_index(f"ix_advice_{index}", "advice")
    for name in ORIGIN:
        op.drop_column("advice", name)
    # Without these columns, a key that is revoked or may only explain would be allowed everything.
    op.execute("DELETE FROM api_keys WHERE revoked_at IS NOT NULL OR scope <> 'manage'")
    for name in ("client", "scope", "rate", "revoked_at"):
        op.drop_column("api_keys", name)
