"""A database that a release wrote opens whole. `snapshots` has the databases, and the release's answers."""

import csv
import hashlib
import io
import json
import re
from contextlib import closing
from unittest.mock import patch

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.demo import lender
from app.pool.workspace import Workspace
from app.resources import run_job_step
from core.answers import ENGINE_VERSION
from model_store.database import Database
from model_store.tables import metadata
from tests.app.harness import eventually, ok
from tests.app.releases import SNAPSHOTS, engine_of, restore
from tests.app.snapshots.exchanges import body_of
from tests.app.snapshots.worker import LEASE_SECONDS, silent_broker
from tests.app.threaded import threaded_service
from tests.storage import ENGINES, empty_database

# What records say about today's promises. An upgrade of the engine changes it.
STANDING = ("current", "variant", "backs_default")
DECIDED = ("letter_id", "decision", "followed", "score_now", "score_then", "remaining_months", "decided_by")
LENDERS_WORDS = r"Thank you|Call us|Write to us|Grüße|card debt|Kartenschulden|too many late|zu oft verspätet"


@pytest.fixture(scope="module", params=SNAPSHOTS, ids=lambda path: path.stem)
def snapshot(request):
    return request.param


@pytest.fixture(scope="module")
def released(snapshot):
    return json.loads(snapshot.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def upgraded(snapshot, tmp_path_factory):
    """Today's service on the old database. It leaves the jobs to `work`, which spares it a process."""
    folder = tmp_path_factory.mktemp("upgraded")
    with empty_database(engine_of(snapshot), folder) as url, silent_broker() as broker:
        restore(url, snapshot.read_text())
        with threaded_service(folder, database_url=url, broker_url=broker, api_key="snapshot") as service:
            yield service


@pytest.fixture(scope="module")
def exchanges(upgraded, released):
    """By group, each of the release's exchanges with today's response, from before any job has run."""
    return {
        name: [(old, upgraded.request(**old["request"])) for old in group]
        for name, group in released.items()
        if name != "unfinished_jobs"
    }


@pytest.fixture(scope="module")
def work(upgraded, exchanges):
    """A function that runs all waiting jobs to their end, in this process."""
    with closing(Database(upgraded.variables["database_url"])) as database:
        workspace = Workspace(database, "cpu")

        def run():
            # Refining a calibration's curve is most of the work, and reads nothing that a release stored.
            with patch("core.calibration.grid.MAX_TAUS", 0):
                while run_job_step(workspace, LEASE_SECONDS):
                    pass

        yield run


def parse(media_type, text):
    if media_type.startswith("text/csv"):
        return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    return [json.loads(line) for line in text.split("\n") if line]


def as_far_as(new, old):
    """`new`, less the fields that it has gained since `old`."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: as_far_as(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(as_far_as, new, old))
    return new


def asked_again(exchanges, group):
    """Yield each exchange of a group, once today's response is seen to have the same status and type."""
    if group not in exchanges:
        pytest.skip(f"This release had no {group}.")
    assert exchanges[group]
    for old, new in exchanges[group]:
        assert (new.status_code, new.headers["content-type"]) == (old["status"], old["type"]), new.text
        yield old, new


def without_standing(record):
    """A record, less what it says about the promises that hold today."""
    if "live_variant" in record and "warnings" in record:
        return record | {"warnings": [each for each in record["warnings"] if "promise" not in each["code"]]}
    if "current" in record:
        return {name: value for name, value in record.items() if name not in STANDING}
    return record | {"items": list(map(without_standing, record["items"]))} if "items" in record else record


def test_each_engine_has_a_snapshot():
    assert set(map(engine_of, SNAPSHOTS)) == set(ENGINES)


def test_the_migrations_reach_todays_tables(upgraded):
    with closing(Database(upgraded.variables["database_url"])) as database:
        assert database.read(lambda c: compare_metadata(MigrationContext.configure(c), metadata)) == []


def test_advice_reads_back_byte_for_byte(exchanges):
    for old, new in asked_again(exchanges, "advice"):
        assert new.content == old["body"].encode()


def test_letters_and_returns_read_back_byte_for_byte(exchanges):
    for old, new in asked_again(exchanges, "documents"):
        assert body_of(new) == old["body"], old["request"]


def test_a_return_after_an_old_letter_is_decided_as_it_was(exchanges):
    for old, new in asked_again(exchanges, "returns"):
        then, now = (
            [answer[name] for name in DECIDED] + [each["code"] for each in answer["warnings"]]
            for answer in (json.loads(old["body"]), new.json())
        )
        assert now == then


def test_other_records_keep_every_field(exchanges):
    for old, new in asked_again(exchanges, "records"):
        then, now = (list(map(without_standing, parse(old["type"], t))) for t in (old["body"], new.text))
        assert as_far_as(now, then) == then, old["request"]


def test_a_letter_has_the_lenders_words_of_its_own_revision(exchanges):
    for old, new in asked_again(exchanges, "letters"):
        then, now = (set(re.findall(LENDERS_WORDS, text)) for text in (old["body"], new.text))
        assert then and now == then, old["request"]


def test_a_report_keeps_its_figures(exchanges):
    for old, new in asked_again(exchanges, "pages"):
        then, now = (
            set(re.findall(r"[\d.]+%", text.partition("<body")[2])) for text in (old["body"], new.text)
        )
        assert then and then <= now


def test_files_read_back(upgraded, released):
    file_ids = set(re.findall(r'file_id":"(\w{64})"', "".join(old["body"] for old in released["records"])))
    assert len(file_ids) > 10
    for file_id in file_ids:
        assert hashlib.sha256(upgraded.get(f"/v1/files/{file_id}").content).hexdigest() == file_id


def test_a_retry_gets_the_first_response(exchanges):
    for old, new in asked_again(exchanges, "replays"):
        assert new.headers["Idempotent-Replayed"] == "true" and new.text == old["body"]


def test_what_was_refused_has_the_same_code(exchanges):
    for old, new in asked_again(exchanges, "refusals"):
        assert new.json()["code"] == json.loads(old["body"])["code"], old["request"]


def test_a_calibration_keeps_its_tau_and_promises_again_once_it_is_renewed(upgraded, exchanges, work):
    for old, meanwhile in asked_again(exchanges, "promises"):
        then, meanwhile = json.loads(old["body"]), meanwhile.json()
        if then["engine_version"] == ENGINE_VERSION:
            assert as_far_as(meanwhile["promise"], then["promise"]) == then["promise"] is not None
            continue
        assert (meanwhile["promise"], meanwhile["settings"]["tau"]) == (None, then["settings"]["tau"])
        assert {"calibration_outdated", "promise_pending"} & {each["code"] for each in meanwhile["warnings"]}

        def renewed(request=old["request"]):
            work()
            return ok(upgraded.request(**request))["promise"]

        promise = eventually(renewed)
        assert promise["validity"] == then["promise"]["validity"]
        assert promise["calibration_id"] != then["promise"]["calibration_id"]


@pytest.mark.parametrize("model_id", ["cards", "trees", "mortgages"])
def test_a_stored_model_gives_new_advice(upgraded, model_id):
    answer = upgraded.explain(
        model_id, lender.APPLICANT, store=False, include_reasons=True, timeout_ms=60_000
    )
    assert answer["changes"] and answer["score"] >= answer["cutoff"]
    assert bool(answer["reasons"]) == (model_id != "mortgages")


@pytest.fixture
def finished(upgraded, released, work):
    """Yields the URL of each unfinished job of a kind, the job at its end, and how the release ended it."""
    work()

    def of_kind(kind):
        if not (jobs := [job for job in released["unfinished_jobs"] if job["outcome"]["kind"] == kind]):
            pytest.skip(f"This release had no {kind} jobs.")
        assert {job["stage"] for job in jobs} >= {"queued", "half done", "finishing"}
        for job in jobs:
            ended = ok(upgraded.get(job["url"]))
            assert ended["status"] == "succeeded" and ended["done"] == ended["total"], (job["stage"], ended)
            yield job["url"], ended, job["outcome"]

    return of_kind


def test_unfinished_batches_answer_each_row_once(upgraded, finished):
    for url, now, then in finished("batch"):
        rows = parse("jsonl", upgraded.get(f"{url}/rows").text)
        assert [(row["row"], row["reference"]) for row in rows] == [
            (n, f"B-{n}") for n in range(then["total"])
        ]
        assert sum(now["result"].values()) == then["total"]
        for status in ("invalid", "already_approved"):
            assert now["result"][status] == then["result"][status]


def test_unfinished_audits_end_as_they_would_have(finished):
    for _, now, then in finished("audit"):
        assert then["result"]["broken"] and as_far_as(now["result"], then["result"]) == then["result"]


def test_unfinished_calibrations_end_with_a_curve(upgraded, finished):
    for _, now, then in finished("calibration"):
        assert now["result"]["points"]
        assert all(now["result"][count] == then["result"][count] for count in ("applicants", "retrains"))
        listed = ok(upgraded.get(f"/v1/models/{now['model_id']}/calibrations"))["items"]
        assert now["id"] in [calibration["id"] for calibration in listed]


def test_unfinished_trainings_register_their_networks(upgraded, finished):
    for _, now, then in finished("training"):
        assert now["total"] == then["total"]
        assert now["result"]["metrics"]["auc"] == pytest.approx(then["result"]["metrics"]["auc"], abs=0.05)
        variants = ok(upgraded.get(f"/v1/models/{now['model_id']}/variants"))["items"]
        assert {variant["name"] for variant in variants} == {"base", *then["result"]["variants"]}


def test_unfinished_refits_add_their_variants_and_replay_the_same_dates(upgraded, finished):
    for _, now, then in finished("refit"):
        variants = ok(upgraded.get(f"/v1/models/{now['model_id']}/variants"))["items"]
        assert {variant["name"] for variant in variants} == {"base", *then["result"]["variants"]}
        dates = ([replay["date"] for replay in job["result"].get("backtest") or ()] for job in (now, then))
        assert next(dates) == next(dates)


def test_unfinished_mailings_issue_each_letter_once(upgraded, finished):
    for url, now, then in finished("mailing"):
        assert as_far_as(now["result"], then["result"]) == then["result"]
        for row in parse("jsonl", upgraded.get(f"{url}/rows").text):
            if row["reference"]:
                listed = ok(upgraded.get("/v1/letters", params={"reference": row["reference"]}))["items"]
                assert [each["id"] for each in listed] == [row["letter_id"]] * bool(row["letter_id"])


def test_unfinished_reports_count_the_same_applicants(finished):
    for _, now, then in finished("report"):
        for count in ("applicants", "declined", "searched"):
            assert now["result"]["overall"][count] == then["result"]["overall"][count]
