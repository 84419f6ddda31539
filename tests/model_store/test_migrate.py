import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from model_store.database import Database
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


def test_a_database_of_a_newer_version_is_refused(database):
    database.write(sa.Connection.exec_driver_sql, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer version"):
        migrate(database)
