"""Use a real service on each engine, and save its database with what it answers: `make snapshot`."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from app.demo import lender
from model_store.database import Database
from tests.app.harness import ok, running_service
from tests.storage import ENGINES, empty_database

HERE = Path(__file__).parent


def populate(service):
    """Put a row in every table that lasts. Returns the requests whose answers must stay the same."""
    table = service.upload(lender.reference_csv(60))
    service.register(
        id="cards", reference_file_id=table, defaults={"samples": 100, "sigma": 0.02, "tau": 0.4}
    )
    paths = [
        "/v1/models/cards",
        "/v1/models/cards/variants",
        "/v1/counterfactuals",
        "/v1/jobs",
        "/v1/changes",
    ]
    for seed in (1, 2, 3):
        variant = {"name": f"retrain-{seed}", "file_id": service.upload(lender.train(seed))}
        ok(
            service.post("/v1/models/cards/variants", json=variant, headers={"Idempotency-Key": str(seed)}),
            201,
        )
    web, advice = service.with_new_key("web"), {"model_id": "cards", "input": lender.APPLICANT}
    replay = {"method": "POST", "url": "/v1/counterfactuals", "json": advice | {"reference": "A-1"}}
    replay["headers"] = {"Idempotency-Key": "A-1", "Authorization": web.headers["Authorization"]}
    ok(web.request(**replay))
    jobs = {
        "batches": {"file_id": service.upload(lender.reference_csv(3))},
        "calibrations": {"file_id": table, "applicants": 5},
        "audits": {"variant": "retrain-1"},
    }
    for kind, body in jobs.items():
        job = service.ended(ok(service.post(f"/v1/{kind}", json={"model_id": "cards", **body}), 202))
        assert job["status"] == "succeeded", job
        paths.append(f"/v1/{kind}/{job['id']}")
        paths += [f"{paths[-1]}/rows"] * (kind != "calibrations")
    key = {"Authorization": service.headers["Authorization"]}
    return [*({"method": "GET", "url": path, "headers": key} for path in paths), replay]


def dump(url):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(sa.make_url(url).database)) as connection:
            return "\n".join(connection.iterdump()) + "\n"
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    # What is left is plain SQL, which any version of the server takes without psql.
    noise = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    return "".join(f"{line}\n" for line in lines if line and not line.startswith(noise))


def save(engine, folder):
    with empty_database(engine, folder) as url:
        with running_service(folder, database_url=url, api_key="snapshot") as service:
            requests = populate(service)
            answers = [[json.loads(line) for line in service.request(**r).iter_lines()] for r in requests]
        with closing(Database(url)) as database:
            revision = database.read(sa.Connection.scalar, sa.text("SELECT version_num FROM alembic_version"))
        (HERE / f"{revision}-{engine}.sql").write_text(dump(url))
    exchanges = ",\n".join(map(json.dumps, zip(requests, answers, strict=True)))
    (HERE / f"{revision}-{engine}.json").write_text(f"[{exchanges}]\n")
    print(f"Saved {revision}-{engine}.")


if __name__ == "__main__":
    os.environ.setdefault("TREX_TEST_POSTGRES_URL", "postgresql://postgres@127.0.0.1:5432/postgres")
    os.environ["LOGNAME"] = "operator"
    for name in ENGINES:
        with TemporaryDirectory() as scratch:
            save(name, Path(scratch))
