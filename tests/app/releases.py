"""Restore the databases that earlier releases wrote."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg

SNAPSHOTS = sorted((Path(__file__).parent / "snapshots").glob("*.sql"))


def engine_of(snapshot):
    return snapshot.stem.partition("-")[2]


def restore(url, script):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(script)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(script)
