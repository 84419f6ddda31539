"""A replay is committed with its change, so it needs no claim. References are stored in their plain form."""

import re
import unicodedata

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

PADDING = re.compile(r"^[\s\u200b\ufeff]+|[\s\u200b\ufeff]+$")


def upgrade() -> None:
    op.execute("DELETE FROM replays WHERE status IS NULL")
    op.execute("ALTER TABLE replays DROP COLUMN holder")
    op.add_column("replays", sa.Column("headers", sa.JSON))
    connection = op.get_bind()
    for table in ("advice", "job_rows"):
        stored = connection.scalars(sa.text(f"SELECT DISTINCT reference FROM {table}"))
        changes = [{"old": old, "new": _plain(old)} for old in stored if old and _plain(old) != old]
        if changes:
            connection.execute(
                sa.text(f"UPDATE {table} SET reference = :new WHERE reference = :old"), changes
            )


def _plain(reference: str) -> str:
    return unicodedata.normalize("NFC", PADDING.sub("", reference)) or reference
