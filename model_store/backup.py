"""Make a consistent copy of the database while others write to it."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from psycopg.conninfo import make_conninfo

from model_store import postgres
from model_store.database import Database
from model_store.errors import StoreError


def back_up(database: Database, target: Path) -> None:
    """Write a SQLite file, or an archive for pg_restore. `target` appears only once it is whole."""
    if target.exists():
        raise _failed(f"{target} exists. Choose another name.")
    if not target.parent.is_dir():
        raise _failed(f"The folder {target.parent} does not exist.")
    with TemporaryDirectory(prefix=".trex-backup-", dir=target.parent) as folder:
        (copy := Path(folder) / "copy").touch(0o600)
        (_copy_sqlite if database.is_sqlite else _dump_postgres)(database, copy)
        with copy.open("rb") as written:
            os.fsync(written.fileno())
        copy.rename(target)


def _copy_sqlite(database: Database, copy: Path) -> None:
    """Copy with VACUUM INTO, which reads one snapshot.

    SQLite's own backup restarts whenever another writes.
    """
    if not (source := Path(str(database.engine.url.database))).is_file():
        raise _failed(f"There is no database at {source}. Check TREX_DATA_DIR or TREX_DATABASE_URL.")
    with database.engine.connect() as connection:
        try:
            connection.exec_driver_sql("VACUUM INTO ?", (str(copy),))
        except sa.exc.DBAPIError as error:
            raise _failed(f"{error.orig}.") from None


def _dump_postgres(database: Database, copy: Path) -> None:
    if not shutil.which("pg_dump"):
        raise _failed("pg_dump is not installed. It comes with Postgres' client programs.")
    options = postgres.url_options(database.engine)
    # The password goes in the environment, since every user of the machine can read a command's arguments.
    password = {"PGPASSWORD": options.pop("password")} if "password" in options else {}
    command = ["pg_dump", "--format=custom", f"--file={copy}", f"--dbname={make_conninfo(**options)}"]
    dump = subprocess.run(command, env=os.environ | password, capture_output=True, text=True)
    if dump.returncode:
        raise _failed(dump.stderr.strip())


def _failed(cause: str) -> StoreError:
    return StoreError("backup_failed", f"No backup was made. {cause}")
