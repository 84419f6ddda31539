import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest
import sqlalchemy as sa

from app.demo import lender
from model_store import advice, files, models, replays
from model_store.database import Database, sqlite_url
from model_store.storage import Storage
from model_store.tables import APPLICANT_RECORDS, metadata, now
from tests.app.harness import ok, refused
from tests.app.notices import DECLINED, RECIPIENT, register
from tests.app.retraining.family import Family, applicants_csv, shifted
from tests.model_store.examples import stored_model

PATH = "/v1/counterfactuals"


@pytest.fixture
def keyed():
    return {"Idempotency-Key": secrets.token_hex(8), "Content-Type": "application/json"}


@pytest.fixture
def body():
    return {"model_id": "demo", "input": lender.APPLICANT, "reference": secrets.token_hex(8)}


def at_once(send, times=6):
    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(lambda _: send(), range(times)))


def test_retries_at_once_or_later_make_one_record(service, keyed, body):
    responses = at_once(lambda: service.post(PATH, json=body, headers=keyed))
    responses.append(service.post(PATH, content=json.dumps(body, sort_keys=True, indent=1), headers=keyed))
    assert len({response.content for response in responses}) == 1
    assert sum("Idempotent-Replayed" not in response.headers for response in responses) == 1
    assert ok(service.get(PATH, params={"reference": body["reference"]}))["items"] == [ok(responses[0])]
    for change in ({"tau": 0.4}, {"store": False}):
        problem = refused(service.post(PATH, json=body | change, headers=keyed), 422)
        assert problem["code"] == "idempotency_key_reused"


def test_an_erased_answer_is_not_replayed(service, keyed, body):
    first = ok(service.post(PATH, json=body, headers=keyed))
    ok(service.delete(PATH, params={"reference": body["reference"]}), 204)
    assert ok(service.post(PATH, json=body, headers=keyed))["id"] != first["id"]


def test_clients_do_not_share_keys(deployed_service, keyed, body):
    with deployed_service.with_new_key("other") as other:
        answers = [ok(client.post(PATH, json=body, headers=keyed)) for client in (deployed_service, other)]
    assert answers[0]["id"] != answers[1]["id"]


def test_any_change_is_made_once_and_a_refusal_leaves_the_key_free(service, keyed):
    batch = {"model_id": "demo", "file_id": service.upload(lender.reference_csv(1)), "store": False}
    refused(service.post("/v1/batches", json=batch | {"model_id": "absent"}, headers=keyed), 404)
    responses = at_once(lambda: service.post("/v1/batches", json=batch, headers=keyed))
    [job_id] = {ok(response, 202)["id"] for response in responses}
    refused(service.post("/v1/batches", json=batch | {"tau": 0.5}, headers=keyed), 422)
    for _ in range(2):
        ok(service.delete(f"/v1/jobs/{job_id}", headers=keyed), 204)
    refused(service.delete(f"/v1/jobs/{job_id}"), 404)


def test_another_file_under_the_same_key_is_refused_and_not_stored(service, keyed):
    content = secrets.token_bytes(300_000)
    first, again = (service.post("/v1/files", content=content, headers=keyed) for _ in range(2))
    assert ok(first, 201) == ok(again, 201) and "Idempotent-Replayed" in again.headers
    refused(service.post("/v1/files", content=content + b".", headers=keyed), 422)
    assert ok(service.get("/v1/changes?limit=1"))["items"][0]["details"] == {"id": first.json()["id"]}


@pytest.mark.parametrize("key", ["", "k" * 256])
def test_an_unusable_key_is_named(embedded_service, body, key):
    refused(embedded_service.post(PATH, json=body, headers={"Idempotency-Key": key}), 422, "Idempotency-Key")


def test_of_two_replicas_one_commits_its_advice(database):
    file_id = files.store_file(database, b"model").id
    etag = database.transact(models.add_model, stored_model(file_id), None).etag
    origin = advice.Origin("web", "key", "fingerprint")
    records = [advice.Advice(name, "cards", "base", file_id, None, "robust", now(), name) for name in "ab"]

    async def race():
        replicas = [Storage(database) for _ in records]
        won = await asyncio.gather(*map(advice.commit_advice, replicas, records, [origin] * 2, [etag] * 2))
        seen = [await advice.find_first_answer(replica, origin) for replica in replicas]
        for replica in replicas:
            await replica.fast_path.close()
        return won, seen

    won, seen = asyncio.run(race())
    winner = records[won.index(True)]
    assert database.read(advice.list_advice, None, None, None, 10) == [winner]
    assert seen == [("fingerprint", 200, winner.body.encode(), None)] * 2


def test_a_key_is_taken_for_a_day(database, monkeypatch):
    def wait(hours):
        later = replays.now() + timedelta(hours=hours)
        monkeypatch.setattr(replays, "now", lambda: later)

    first, second = (replays.Replay(name, 204, b"", {"erased-advice": "1"}) for name in ("first", "second"))
    assert database.transact(replays.add_replay, "key", first)
    wait(23)
    assert not database.transact(replays.add_replay, "key", second)
    assert database.read(replays.find_replay, "key") == first
    wait(2)
    assert database.read(replays.find_replay, "key") is None
    assert database.transact(replays.add_replay, "key", second)


@contextmanager
def keys_failing(database):
    """No response can be stored, as if the service died just before."""
    if database.is_sqlite:
        begin = "CREATE TRIGGER fault BEFORE INSERT ON replays BEGIN SELECT RAISE(ABORT, 'fault'); END"
        end = "DROP TRIGGER fault"
    else:
        begin = "ALTER TABLE replays ADD CONSTRAINT fault CHECK (false) NOT VALID"
        end = "ALTER TABLE replays DROP CONSTRAINT fault"
    database.write(sa.Connection.exec_driver_sql, begin)
    try:
        yield
    finally:
        database.write(sa.Connection.exec_driver_sql, end)


def test_no_change_is_committed_without_its_key(service):
    family, reference = Family(service), secrets.token_hex(8)
    model, table = f"/v1/models/{family.id}", service.upload(applicants_csv(2))
    job, answer = family.run("audits", variant="base"), ok(family.ask())
    ok(family.ask(reference=reference))
    registration, unused = service.registration(), service.upload(secrets.token_bytes(9))
    variant = {"name": "next", "file_id": service.upload(shifted(-1))}
    card, outcomes = register(service), service.upload(b"reference,made,defaulted\nA-1,yes,no\n")
    declined = service.explain(card, DECLINED, reference="A-1")
    requests = [
        ("POST", "/v1/files", {"content": secrets.token_bytes(9)}),
        ("DELETE", f"/v1/files/{unused}", {}),
        ("POST", "/v1/models", {"json": registration}),
        ("PUT", f"/v1/models/{registration['id']}", {"json": lender.DEFINITION}),
        ("DELETE", f"/v1/models/{registration['id']}", {}),
        ("PATCH", model, {"json": {"defaults": {"tau": 0.4}}}),
        ("POST", family.variants, {"json": variant}),
        ("PATCH", f"{family.variants}/next", {"json": {"weight": 2}}),
        ("POST", f"{family.variants}/next/promote", {}),
        ("DELETE", f"{PATH}/{answer['id']}", {}),
        ("DELETE", f"{PATH}?reference={reference}", {}),
        ("DELETE", f"{family.variants}/base", {}),
        ("DELETE", f"/v1/jobs/{job['id']}", {}),
        ("POST", "/v1/audits", {"json": {"model_id": family.id, "variant": "next"}}),
        ("POST", "/v1/batches", {"json": {"model_id": family.id, "file_id": table, "store": False}}),
        ("POST", "/v1/letters", {"json": {"counterfactual_id": declined["id"], "recipient": RECIPIENT}}),
        ("POST", "/v1/returns", {"json": {"model_id": card, "reference": "A-1", "input": DECLINED}}),
        ("POST", "/v1/outcomes", {"json": {"model_id": card, "file_id": outcomes}}),
    ]
    url = service.variables.get("database_url") or sqlite_url(service.variables["data_dir"] / "trex.db")
    tables = [*APPLICANT_RECORDS, *(metadata.tables[name] for name in ("files", "models", "jobs", "changes"))]
    columns = [*(table.c.id for table in tables), metadata.tables["models"].c.etag]

    def state(connection):
        return [set(connection.scalars(sa.select(column))) for column in columns]

    with closing(Database(url)) as database:
        for method, path, content in requests:
            before, content["headers"] = database.read(state), {"Idempotency-Key": secrets.token_hex(8)}
            with keys_failing(database):
                failed = service.request(method, path, **content)
            assert failed.status_code == 500 and database.read(state) == before, (method, path)
            first, again = (service.request(method, path, **content) for _ in range(2))
            assert first.is_success and "Idempotent-Replayed" not in first.headers, first.text
            assert (again.status_code, again.content) == (first.status_code, first.content), (method, path)
            assert again.headers.get("Erased-Advice") == first.headers.get("Erased-Advice")
