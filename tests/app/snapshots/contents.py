"""What a snapshot's database holds: something of every kind that the service can store."""

import re
import subprocess
import time

import numpy as np
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier

from app.demo import lender
from tests.app import boosted, notices
from tests.app.harness import TREX, environment, ok
from tests.app.snapshots import declines
from tests.app.snapshots.exchanges import ROUTES, get, post, start
from tests.app.trainings.loans import as_csv, loans

DEFAULTS = {"samples": 100, "sigma": 0.02, "tau": 0.4, "constraints": {"card_use": {"min": 10}}}
TRAINING = {"label": "default", "favorable_class": "0", "hidden": [4], "epochs": 4, "batch_size": 16}
REFIT = {"label": "defaulted", "favorable_value": 0, "variants": 4}
CARD = b"""feature,bin,points
base,,500
debt,"(-inf, 8000)",50
debt,"[8000, inf)",10
debt,Missing,0
home,own,20
home,*,5
"""
CARD_HOLDER = {"debt": 12_000, "home": "rent", "late": 0}
APPROVED = lender.APPLICANT | {"income": 150_000, "card_use": 10}


def store_records(service, worker):
    """Fill the database. Returns, by group, the requests whose answers later versions must still give."""
    web, former = _make_keys(service)
    table = service.upload(lender.reference_csv(60))
    replays = _register_models(service, table)
    jobs = _run_jobs(service, worker, table)
    points = ok(service.get(jobs["calibration"]))["result"]["points"]
    validity = round(max(point["validity_lower_bound"] for point in points) - 0.05, 2)
    ask = {"model_id": "cards", "input": lender.APPLICANT}
    promised = ask | {"target_validity": validity}
    replays.append(
        post("/v1/counterfactuals", ask | {"reference": "A-1"}, headers=web | {"Idempotency-Key": "A-1"})
    )
    ok(service.request(**replays[-1]))
    assert ok(service.post("/v1/counterfactuals", json=promised))["promise"]
    _give_advice(service)
    letters = _revise_a_scorecard(service)
    jobs |= _keep_a_promise(service, worker)
    kept = post("/v1/counterfactuals", {"model_id": "boosted", "input": boosted.APPLICANT, "store": False})

    audit = start(service, "audit", model_id="cards", variant="retrain-1")
    strict = start(service, "audit", model_id="trees", variant="base", advice_model_id="cards")
    worker.finish_all()
    gate = {"audit_id": audit.rpartition("/")[2], "min_validity": 0.1}
    ok(service.post("/v1/models/mortgages/variants/retrain-1/promote", json={}))
    ok(service.delete("/v1/counterfactuals?reference=erased"), 204)

    more = declines.store_declines(service, worker, web)

    advice = ok(service.get("/v1/counterfactuals?limit=100"))["items"]
    models = ["cards", "trees", "mortgages", "loans", "scorecard", "boosted"]
    urls = ["/v1/changes?limit=100", "/v1/jobs?model_id=loans", "/v1/models/cards/calibrations"]
    urls += [f"/v1/models/{model}{part}" for model in models for part in ("", "/variants", "/revisions")]
    urls += ["/v1/models/boosted/calibrations"]
    urls += [*jobs.values(), audit, strict, "/v1/counterfactuals?reference=A-1"]
    with_rows = (jobs["batch"], jobs["unstored batch"], strict)
    urls += [f"{job}/rows?format={form}" for job in with_rows for form in ("jsonl", "csv")]
    groups = {
        "advice": [get(f"/v1/counterfactuals/{record['id']}") for record in advice],
        "records": [*map(get, urls), get("/v1/counterfactuals", headers=web)],
        "replays": replays,
        "promises": [post("/v1/counterfactuals", promised | {"store": False}), kept],
        "letters": letters,
        "pages": [get(f"{jobs['report']}/html")],
        "refusals": [
            get("/v1/models", headers=former),
            get("/v1/jobs", headers=web),
            get("/v1/absent"),
            {"method": "PUT", "url": "/v1/models"},
            *(
                get(f"/v1/{route}/absent")
                for route in (*ROUTES.values(), "jobs", "models", "counterfactuals")
            ),
            replays[-1] | {"json": ask},
            post("/v1/counterfactuals", ask | {"target_validity": 0.999}),
            post("/v1/counterfactuals", promised | {"model_id": "trees"}),
            post("/v1/models/cards/variants/retrain-2/promote", gate),
            {"method": "DELETE", "url": f"/v1/files/{table}"},
            {"method": "DELETE", "url": "/v1/models/cards"},
            {"method": "DELETE", "url": "/v1/models/cards/variants/base"},
        ],
    }
    return groups | {name: [*groups.get(name, ()), *requests] for name, requests in more.items()}


def leave_jobs_unfinished(service, worker):
    """Leave a job of each kind at each stage. None of them changes what `store_records` reads."""
    table, rows = service.upload(lender.reference_csv(60)), service.upload(_applicants_csv(10))
    past_loans, outcomes = service.upload(as_csv(loans(120))), service.upload(_outcomes_csv())
    ok(service.post("/v1/models", json=service.registration(id="queued", defaults=DEFAULTS)), 201)
    for seed in (1, 2):
        _add_variant(service, "queued", seed)
    grown = {"model_id": "grown", "file_id": past_loans, **TRAINING}
    start(service, "training", **grown)
    worker.finish_all()
    notices.register(service, id="mailed")
    tables = [declines.DECLINES.replace(b"M-", b"U%d-" % number) for number in range(3)]
    batches = [declines.batch_of(service, worker, each, "mailed") for each in tables]
    plans = [
        ("training", "queued", grown | {"add_variants": True, "variants": 1}),
        ("refit", "replaying", declines.dated_refit(service, "replayed")),
        # This table was mailed before, so a later version has to recognize its letters.
        ("mailing", "queued", {"batch_id": declines.batch_of(service, worker, declines.DECLINES)}),
    ]
    for number, stage in enumerate(("queued", "half done", "finishing")):
        training = {"file_id": past_loans, "variants": 1, **TRAINING}
        plans += [
            ("batch", stage, {"model_id": "queued", "file_id": rows, "reference_column": "application"}),
            ("audit", stage, {"model_id": "trees", "variant": "base", "advice_model_id": "cards"}),
            (
                "calibration",
                stage,
                {"model_id": "queued", "file_id": table, "applicants": 10, "seed": number},
            ),
            ("training", stage, {"model_id": f"trained-{number}", **training}),
            ("refit", stage, {"model_id": f"refitted-{number}", "file_id": outcomes, **REFIT}),
            ("report", stage, {"model_id": "queued", "file_id": table, "groups": ["late_payments"]}),
            ("mailing", stage, {"batch_id": batches[number]}),
        ]
        boosted.register(service, boosted.train(), id=f"refitted-{number}")
    plans.append(("training", "half done", grown | {"model_id": "recourse", "objective": "counterfactual"}))
    jobs = []
    for kind, stage, body in plans:
        url = start(service, kind, **body)
        worker.advance(url.rpartition("/")[2], stage)
        jobs.append({"url": url, "stage": stage})
    worker.resume_all()
    return jobs


def _make_keys(service):
    """The headers of a client's key, and of a key that was revoked."""

    def keys(*arguments):
        variables = environment(database_url=service.variables["database_url"])
        command = [*TREX, "keys", *arguments]
        return subprocess.run(command, env=variables, check=True, capture_output=True, text=True)

    web, former = keys("create", "web", "--rate", "500"), keys("create", "former", "--scope", "manage")
    keys("revoke", re.search(r"key (\w+) for", former.stderr)[1])
    time.sleep(1)
    return [{"Authorization": f"Bearer {made.stdout.strip()}"} for made in (web, former)]


def _add_variant(service, model_id, seed, **fields):
    body = {"name": f"retrain-{seed}", "file_id": service.upload(lender.train(seed)), **fields}
    request = post(f"/v1/models/{model_id}/variants", body, headers={"Idempotency-Key": str(seed)})
    ok(service.request(**request), 201)
    return request


def _register_models(service, table):
    """Returns some of the requests, which were sent with an Idempotency-Key."""
    cards = service.registration(id="cards", reference_file_id=table, defaults=DEFAULTS)
    replays = [post("/v1/models", cards, headers={"Idempotency-Key": "cards"})]
    ok(service.request(**replays[0]), 201)
    replays += [_add_variant(service, "cards", seed) for seed in range(1, 6)][:1]
    _add_variant(service, "cards", 6, weight=0)
    ok(service.patch("/v1/models/cards/variants/retrain-2", json={"weight": 2}))

    service.register(id="mortgages")
    _add_variant(service, "mortgages", 1)
    ok(
        service.patch(
            "/v1/models/mortgages", json={"defaults": {"samples": 50, "norm": "l2", "max_changes": 3}}
        )
    )

    points = lender.applicants(400, 1).astype(np.float32)
    trees = GradientBoostingClassifier(n_estimators=10, max_depth=2, learning_rate=0.5, random_state=0)
    trees.fit(points, (points[:, 3] + 100 * points[:, 1] / points[:, 0] < 55).astype(int))
    burden = {"name": "burden", "derived": {"ratio": ["debt", "income"]}, "model_input": False}
    service.register(
        to_onnx(trees, points[:1]).SerializeToString(),
        id="trees",
        reference_file_id=table,
        defaults={"samples": 50},
        features=[*lender.FEATURES, burden | {"min": 0, "max": 10}],
        rules=[
            {"kind": "linear_change", "terms": {"debt": 1, "savings": -1}, "min": -20_000},
            {"kind": "implies", "when": {"debt": {"max": 0}}, "then": {"card_use": {"max": 0}}},
        ],
    )
    return replays


def _give_advice(service):
    assert service.explain("cards", source="variants")["hedged"]
    service.explain("cards", include_reasons=True, alternatives=2, reference="Zoë’s; 2")
    service.explain("cards", method="stepwise")
    service.explain("cards", APPROVED)
    service.explain("cards", max_changes=0)
    service.explain("cards", reference="erased")
    service.explain("trees", include_reasons=True)
    service.explain("mortgages")
    service.explain("loans", {"income": None, "debt": 35.0, "housing": "rent, shared"}, samples=50)


def _revise_a_scorecard(service):
    """Give advice under two revisions, whose wording differs. Returns the requests for its letters."""
    debt = {"name": "debt", "min": 0, "max": 30_000, "step": 100, "change": "decrease", "nullable": True}
    debt |= {"label": "card debt", "unit": "USD", "translations": {"de": {"label": "Kartenschulden"}}}
    home = {"name": "home", "kind": "category", "values": ["own", "rent"], "change": "none"}
    late = {"name": "late", "kind": "integer", "min": 0, "max": 5, "model_input": False}
    late |= {"label": "missed payments", "translations": {"de": {"label": "Zahlungsverzüge"}}}
    rule = {"code": "P1", "text": "You have too many late payments.", "require": {"late": {"max": 2}}}
    definition = {
        "cutoff": 540,
        "features": [debt, home | {"value_labels": {"own": "owner", "rent": "tenant"}}, late],
        "tiers": [{"name": "prime", "cutoff": 555}],
        "policy": [rule | {"translations": {"de": {"text": "Sie haben zu oft verspätet gezahlt."}}}],
        "letter": {"en": {"opening": "Thank you.", "closing": "Call us."}, "de": {"closing": "Grüße."}},
    }
    file = {"id": "scorecard", "file_id": service.upload(CARD), "format": "points"}
    ok(service.post("/v1/models", json=definition | file), 201)
    advice = [service.explain("scorecard", CARD_HOLDER | {"late": 4}, include_reasons=True, tau=1)]
    definition["letter"]["en"]["closing"] = "Write to us."
    ok(service.put("/v1/models/scorecard", json=definition | {"cutoff": 545}))
    advice.append(service.explain("scorecard", CARD_HOLDER, include_reasons=True, tau=1, tier="prime"))
    return [
        get(f"/v1/counterfactuals/{record['id']}/letter?format=text&language={language}")
        for record in advice
        for language in ("en", "de")
    ]


def _outcomes_csv():
    return b"\n".join(boosted.table(defaulted=boosted.DEFAULTED).splitlines()[:201])


def _keep_a_promise(service, worker):
    """Refit a LightGBM model with a default promise, and report on it. Returns the two jobs' URLs."""
    boosted.register(service, boosted.train(), id="boosted")
    loans = {"model_id": "boosted", "file_id": service.upload(_outcomes_csv())}
    jobs = {"refit": start(service, "refit", **loans, **REFIT, promise=0.5)}
    worker.finish_all()
    assert service.explain("boosted", boosted.APPLICANT)["promise"], service.get(jobs["refit"]).text
    jobs["report"] = start(service, "report", **loans, groups=["late"], sample=30)
    worker.finish_all()
    assert ok(service.get(jobs["report"]))["status"] == "succeeded"
    return jobs


def _applicants_csv(count):
    """Applicants with references. The second row is not valid."""
    header, *rows = lender.reference_csv(count).decode().splitlines()
    rows[1] = "plenty" + rows[1][rows[1].index(",") :]
    return "\n".join([f"{header},application", *(f"{row},B-{n}" for n, row in enumerate(rows))]).encode()


def _run_jobs(service, worker, table):
    """Run a job of each kind to its end, one that fails and one that is cancelled. Returns their URLs."""
    batch = {"model_id": "cards", "file_id": service.upload(_applicants_csv(8))}
    past_loans = service.upload(as_csv(loans(120)))
    jobs = {
        "batch": start(service, "batch", **batch, reference_column="application"),
        "unstored batch": start(service, "batch", **batch, store=False),
        "calibration": start(service, "calibration", model_id="cards", file_id=table, applicants=20),
        "training": start(service, "training", model_id="loans", file_id=past_loans, variants=1, **TRAINING),
        "failed": start(service, "batch", model_id="cards", file_id=past_loans),
        "cancelled": start(service, "batch", **batch),
    }
    ok(service.post(f"/v1/jobs/{jobs['cancelled'].rpartition('/')[2]}/cancel"))
    worker.finish_all()
    statuses = [ok(service.get(url))["status"] for url in jobs.values()]
    assert statuses == ["succeeded"] * 4 + ["failed", "cancelled"], statuses
    return jobs
