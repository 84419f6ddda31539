"""A job's parameters get the names that the code uses: `params`, and in them `snapshot` and `search`."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

jobs = sa.table("jobs", sa.column("id"), sa.column("params"))
NEW_KEYS = {"lineup": "snapshot", "advice": "search"}
# Only these objects have an old key. Others can be keyed by a feature, whose name must stay as it is.
NESTED = ("advice", "search", "calibration")


def upgrade() -> None:
    op.execute('ALTER TABLE jobs RENAME COLUMN "order" TO params')
    connection = op.get_bind()
    for job_id in connection.scalars(sa.select(jobs.c.id)).all():
        old = json.loads(connection.execute(sa.select(jobs.c.params).filter_by(id=job_id)).scalar_one())
        # Queries look for a file's id in this text, and expect no spaces in it.
        new = json.dumps(_renamed(old), separators=(",", ":"), ensure_ascii=False)
        connection.execute(jobs.update().filter_by(id=job_id).values(params=new))


def _renamed(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        NEW_KEYS.get(key, key): _renamed(value) if key in NESTED and value else value
        for key, value in fields.items()
    }
