"""Runs the migrations on the service's connection or, under the alembic command, on TREX_DATABASE_URL."""

import os

import sqlalchemy as sa
from alembic import context

from model_store.database import Database, transaction
from model_store.tables import Moment, metadata


def render_item(kind: str, item: object, _: object) -> str | bool:
    """Migrations import nothing of ours, so that they keep their meaning when the tables change."""
    return "sa.DateTime(timezone=True)" if kind == "type" and isinstance(item, Moment) else False


def run(connection: sa.Connection) -> None:
    context.configure(connection, target_metadata=metadata, render_as_batch=True, render_item=render_item)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(os.environ["TREX_DATABASE_URL"]).engine.connect() as own, transaction(own):
        run(own)
