import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from model_store.database import Database
from model_store.erasure import Applicant, erase_applicant
from model_store.errors import Conflict
from model_store.migrate import migrate
from model_store.tables import metadata

REPLICA = """
import sys
from model_store.database import Database
from model_store.migrate import migrate
print(flush=True)
migrate(Database(input()))
"""


def test_replicas_that_start_together_arrive_at_todays_tables(database_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    replicas = [subprocess.Popen([sys.executable, "-c", REPLICA], **pipes) for _ in range(2)]
    for replica in replicas:
        replica.stdout.readline()
    for replica in replicas:
        replica.stdin.write(database_url + "\n")
    assert [replica.wait(120) for replica in replicas] == [0, 0]
    with closing(Database(database_url)) as database:
        assert database.read(lambda c: compare_metadata(MigrationContext.configure(c), metadata)) == []


def test_a_padded_reference_of_the_last_release_can_be_erased(database_url, monkeypatch):
    job = "('j', 'batch', 'm', 'succeeded', 'finish', 2, '2026-01-01 00:00:00', 0, '{}')"
    columns = 'id, kind, model_id, status, step, done, created_at, served_at, "order"'
    statements = (
        f"INSERT INTO jobs ({columns}) VALUES {job}",
        "INSERT INTO job_rows VALUES ('j', 0, NULL, 'A-1 ', '{}'), ('j', 1, NULL, 'A-2 ', '{}')",
    )
    with closing(Database(database_url)) as database:
        with monkeypatch.context() as patch:
            patch.setattr(command, "upgrade", lambda config, _, real=command.upgrade: real(config, "0009"))
            migrate(database)
        for statement in statements:
            database.write(sa.Connection.exec_driver_sql, statement)
        migrate(database)
        assert database.transact(erase_applicant, Applicant("A-1"))["job_rows"] == 1


def test_a_database_of_a_newer_version_is_refused(database):
    database.write(sa.Connection.exec_driver_sql, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer version"):
        migrate(database)
