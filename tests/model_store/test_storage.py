import io
import random
from contextlib import closing

import pytest
import sqlalchemy as sa

from model_store import files, models
from model_store.database import Database
from model_store.errors import NotFound, Unavailable
from model_store.tables import file_parts
from tests.model_store.examples import stored_model


def count_parts(database):
    return database.read(sa.Connection.scalar, sa.select(sa.func.count()).select_from(file_parts))


def test_a_stored_file_reads_like_one_in_memory_and_leaves_no_parts(database):
    chance = random.Random(0)
    content = chance.randbytes(2 * files.PART_BYTES + 17)
    file = files.store_file(database, content)
    with files.open_file(database, file.id) as stream:
        truth = io.BytesIO(content)
        for _ in range(8):
            start, size = chance.randrange(len(content)), chance.randrange(2 * files.PART_BYTES)
            assert (stream.seek(start), stream.read(size)) == (truth.seek(start), truth.read(size))

    assert files.store_file(database, content) == file
    broken_off = files.Upload(database)
    broken_off.write(content[::-1])
    broken_off.close()
    assert count_parts(database) == 3
    files.delete_file(database, file.id)
    assert count_parts(database) == 0


def test_a_failed_transaction_leaves_nothing_and_a_change_gives_a_new_etag(database):
    with pytest.raises(NotFound):
        database.transact(models.add_model, stored_model("absent"), None)
    assert database.read(models.find_etag, "cards") is None

    model = stored_model(files.store_file(database, b"model").id)
    assert database.transact(models.add_model, model, None) == model
    revised = database.transact(models.change_model, "cards", defaults={"tau": 0.3})
    assert revised.defaults == {"tau": 0.3}
    assert database.read(models.find_etag, "cards") == revised.etag != model.etag


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_a_standby_that_refuses_a_write_counts_as_an_outage(database, database_url):
    read_only = {"options": "-c default_transaction_read_only=on"}
    url = sa.make_url(database_url).update_query_dict(read_only).render_as_string(hide_password=False)
    with closing(Database(url)) as standby, pytest.raises(Unavailable):
        files.store_file(standby, b"model")
