import asyncio
import re
import secrets
import time

import httpx
import pytest
import sqlalchemy as sa

from app.config import Config
from app.demo import lender
from app.http import keyring as keyring_module
from app.http.access import RateLimiter
from app.http.keyring import ANYONE, FRESH_SECONDS, load_keyring
from model_store.keys import issue_key, new_key, revoke_key
from model_store.storage import Storage
from model_store.tables import api_keys
from tests.app.harness import ok, operations, refused

PATH = "/v1/counterfactuals"
FOR_EXPLAIN = {
    "create_counterfactual",
    "list_counterfactuals",
    "get_counterfactual",
    "delete_counterfactual",
    "check_counterfactual",
    "get_letter",
    "create_letter",
    "create_return",
    "list_returns",
    "get_return",
    "list_letters",
    "get_letter_record",
    "get_letter_document",
    "get_letter_wording",
    "list_revisions",
    "erase_applicant",
    "assess_risk",
    "list_models",
    "list_meanings",
    "get_model",
    "get_example",
    "list_calibrations",
}


def test_every_route_under_v1_needs_a_key(deployed_service):
    with httpx.Client(base_url=deployed_service.url) as stranger:
        for method, path, _ in operations(stranger):
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
                response = stranger.request(method, path, headers=headers)
                assert response.status_code == (401 if path.startswith("/v1") else 200), path


def test_an_explain_key_is_refused_on_every_route_but_its_few(deployed_service):
    with deployed_service.with_new_key("walker") as client:
        routes = [route for route in operations(client) if route[1].startswith("/v1")]
        statuses = {named["operationId"]: client.request(m, path).status_code for m, path, named in routes}
        assert {name for name, status in statuses.items() if status != 403} == FOR_EXPLAIN
        file_id = ok(client.get("/v1/models/demo"))["file_id"]
        for path in (
            f"/v1/files/{file_id}",
            f"/v1/models/..%2Ffiles%2F{file_id}",
            "/v1/models/demo%2Fvariants",
        ):
            assert refused(client.get(path), 403)["code"] == "forbidden"


def test_a_client_reaches_only_its_own_records(deployed_service):
    query, service = {"reference": secrets.token_hex(4)}, deployed_service
    with (
        service.with_new_key("web") as web,
        service.with_new_key("web") as web_after_rotation,
        service.with_new_key("branch") as branch,
    ):
        ours, theirs = web.explain(**query), branch.explain(**query)
        record, back = f"{PATH}/{ours['id']}", {"input": lender.APPLICANT}
        for response in (
            branch.get(record),
            branch.delete(record),
            branch.post(f"{record}/check", json=back),
        ):
            refused(response, 404)
        assert ok(branch.get(PATH))["items"] == [theirs]
        assert ok(service.get(PATH, params=query))["items"] == [theirs, ours]
        ok(branch.delete(PATH, params=query), 204)
        assert ok(service.get(PATH, params=query))["items"] == [ours]
        assert ok(web_after_rotation.get(record)) == ours
        assert ok(web.post(f"{record}/check", json=back))["followed"] is False


def test_keys_are_made_and_revoked_from_the_shell_and_logged(deployed_service, trex, monkeypatch):
    monkeypatch.setenv("TREX_DATABASE_URL", deployed_service.variables["database_url"])
    _, printed = trex("keys", "create", "risk team", "--scope", "manage")
    [secret], [key_id] = re.findall(r"trex_\S+", printed), re.findall(r"key (\w{12})", printed)
    headers = {"Authorization": f"Bearer {secret}"}
    time.sleep(keyring_module.RECHECK_SECONDS)
    ok(deployed_service.get("/v1/changes", headers=headers))
    _, listed = trex("keys", "list")
    assert key_id in listed and "risk team" in listed and secret not in listed

    assert trex("keys", "revoke", key_id)[0] == 0
    time.sleep(FRESH_SECONDS)
    refused(deployed_service.get("/v1/models", headers=headers), 401)
    assert trex("keys", "revoke", key_id)[0] == trex("keys", "create", "shell:root")[0] == 1
    revoked, made = ok(deployed_service.get("/v1/changes?limit=2"))["items"]
    assert (made["operation"], revoked["operation"], revoked["target"]) == (
        "create_key",
        "revoke_key",
        key_id,
    )
    assert made["client"].startswith("shell:") and made["details"]["client"] == "risk team"


def test_a_key_over_its_rate_is_told_to_wait_and_others_are_not(deployed_service):
    with deployed_service.with_new_key("hasty", rate=1) as client:
        turned_away = next(r for r in (client.get("/v1/models") for _ in range(50)) if r.status_code != 200)
    assert refused(turned_away, 429)["code"] == "rate_limited" and turned_away.headers["Retry-After"] == "1"
    ok(deployed_service.get("/v1/models"))


def test_an_allowance_refills_at_its_rate_up_to_one_seconds_worth(monkeypatch):
    allowances = RateLimiter()

    def spent_at(moment):
        monkeypatch.setattr(time, "monotonic", lambda: moment)
        return sum(allowances.spend("key", 8) for _ in range(100))

    assert [spent_at(moment) for moment in (0, 0.5, 0.5625, 0.625, 60)] == [8, 4, 0, 1, 8]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "lender.example"},
        {"Host": "localhost.lender.example:8000"},
        {"Host": "127.0.0.1.lender.example"},
        {"Origin": "http://lender.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "192.0.2.7"},
        {"Forwarded": "for=192.0.2.7"},
    ],
)
def test_only_an_open_service_refuses_other_hosts_and_origins(embedded_service, deployed_service, headers):
    for path in ("/v1/models", "/metrics"):
        assert refused(embedded_service.get(path, headers=headers), 403)["code"] == "foreign_origin"
        assert deployed_service.get(path, headers=headers).status_code == 200


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "127.0.0.1:8000", "[::1]:8000"])
def test_an_open_service_serves_its_own_pages(embedded_service, host):
    ok(embedded_service.get("/v1/models", headers={"Host": host, "Origin": f"http://{host}"}))


def test_a_reachable_service_makes_one_key_and_keeps_only_its_digest(database, capsys):
    async def check():
        async def start(on_loopback):
            return await load_keyring(Storage(database), Config(api_key=None), on_loopback)

        assert await (await start(on_loopback=True)).identify("") == ANYONE
        keyrings = [await start(on_loopback) for on_loopback in (False, False, True)]
        [key] = re.findall(r"trex_\S+", capsys.readouterr().out)
        for keyring in keyrings:
            assert (await keyring.identify(f"Bearer {key}")).scope == "manage"
            assert await keyring.identify("") is None
        assert key not in str(database.read(lambda connection: connection.execute(sa.select(api_keys)).all()))

    asyncio.run(check())


def test_the_first_key_closes_an_open_service_and_revoking_it_does_not_open_it(database, monkeypatch):
    reads = []
    sa.event.listen(database.engine, "before_cursor_execute", lambda *_: reads.append(1))

    async def check():
        keyring = await load_keyring(Storage(database), Config(api_key=None), on_loopback=True)
        monkeypatch.setattr(keyring_module, "FRESH_SECONDS", 600)
        key, secret = new_key("web", "explain")
        database.transact(issue_key, key)
        await asyncio.sleep(keyring_module.RECHECK_SECONDS + 0.01)
        reads.clear()
        callers = await asyncio.gather(*(keyring.identify(f"Bearer {secret}") for _ in range(20)))
        assert {caller.client for caller in callers} == {"web"} and await keyring.identify("") is None
        assert len(reads) == 1

        database.transact(revoke_key, key.id)
        await keyring.refresh()
        assert await keyring.identify(f"Bearer {secret}") is await keyring.identify("") is None

    asyncio.run(check())


def test_a_client_does_not_learn_from_the_cache_what_another_asked(deployed_service):
    body = {"model_id": "demo", "counterfactual": lender.APPLICANT, "seed": secrets.randbits(60)}
    with deployed_service.with_new_key("web") as web, deployed_service.with_new_key("branch") as branch:
        cached = [ok(client.post("/v1/risk", json=body))["cached"] for client in (web, branch, web, branch)]
    assert cached == [False, False, True, True]
