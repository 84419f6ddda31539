"""Save what this version stores and offers, so that the tests can hold later versions to it: `make snapshot`.

For each database engine, REVISION-ENGINE.sql is a dump of a database that a real service wrote, and
REVISION-ENGINE.json has that service's answers. VERSION-REVISION-openapi.json.gz describes the HTTP API, and
VERSION-REVISION-interface.json the commands, the variables and the names in `core`. All data is synthetic.
"""

import gzip
import json
import os
import re
import sqlite3
import subprocess
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from app.api import create_api
from model_store.database import Database
from model_store.tables import metadata
from tests.app.harness import ok, running_service
from tests.app.snapshots import contents, declines, interface
from tests.app.snapshots.exchanges import body_of
from tests.app.snapshots.worker import ManualWorker, silent_broker
from tests.storage import ENGINES, empty_database

HERE = Path(__file__).parent


def save(name, content):
    """A file that exists is an earlier release's, and is never replaced."""
    if (HERE / name).exists():
        print(f"Kept {name}.")
    else:
        (HERE / name).write_bytes(content)
        print(f"Saved {name}.")


def dump(url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(sa.make_url(url).database)) as connection:
            return "\n".join(connection.iterdump()) + "\n"
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    # What is left is plain SQL, which any version of the server takes without psql.
    noise = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(noise))


def exchange(service, request):
    response = service.request(**request)
    media_type = response.headers.get("content-type", "")
    return {"request": request, "status": response.status_code, "type": media_type, "body": body_of(response)}


def require_complete(script, answers):
    """Every table has rows, and only the requests that were meant to be refused were."""
    filled = set(re.findall(r'^INSERT INTO (?:public\.|")(\w+)', script, re.MULTILINE))
    assert not (empty := metadata.tables.keys() - filled), f"Give `contents` some rows for {empty}."
    for name, group in answers.items():
        for each in group:
            assert (each["status"] >= 400) == (name == "refusals"), each


def save_database(engine, folder):
    with silent_broker() as broker, empty_database(engine, folder) as url, closing(Database(url)) as database:
        with running_service(folder, database_url=url, broker_url=broker, api_key="snapshot") as service:
            worker = ManualWorker(database)
            requests = contents.store_records(service, worker)
            jobs = contents.leave_jobs_unfinished(service, worker)
            # Replays last a day and commitments some months, and the snapshot has to last longer.
            for lasting in (
                "UPDATE replays SET expires_at = '2999-01-01 00:00:00.000000'",
                "UPDATE letters SET honored_until = '2999-01-01' WHERE honored_until IS NOT NULL",
            ):
                database.write(sa.Connection.exec_driver_sql, lasting)
            answers = {name: [exchange(service, each) for each in group] for name, group in requests.items()}
            script = dump(url)
            answers["returns"] = [exchange(service, each) for each in declines.later_returns()]
            require_complete(script, answers)
            worker.finish_all()
            answers["unfinished_jobs"] = [job | {"outcome": ok(service.get(job["url"]))} for job in jobs]
        assert all(job["outcome"]["status"] == "succeeded" for job in answers["unfinished_jobs"])
        revision = database.read(sa.Connection.scalar, sa.text("SELECT version_num FROM alembic_version"))
    save(f"{revision}-{engine}.sql", script.encode())
    save(f"{revision}-{engine}.json", f"{json.dumps(answers, indent=1)}\n".encode())
    return revision


def save_interfaces(release):
    document = json.dumps(create_api().openapi(), separators=(",", ":")).encode()
    save(f"{release}-openapi.json.gz", gzip.compress(document, mtime=0))
    save(f"{release}-interface.json", f"{json.dumps(interface.describe(), indent=1)}\n".encode())


if __name__ == "__main__":
    os.environ.setdefault("TREX_TEST_POSTGRES_URL", "postgresql://postgres@127.0.0.1:5432/postgres")
    os.environ["LOGNAME"] = "operator"
    for name in ENGINES:
        with TemporaryDirectory() as scratch:
            revision = save_database(name, Path(scratch))
    save_interfaces(f"{version('entropic-trex')}-{revision}")
