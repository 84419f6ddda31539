"""Meanings over HTTP: the catalogue, a draft with a dictionary, and a model that runs against a meaning."""

import csv
import io

from app.models.revising import _without_wording
from app.reports.population import read_population
from app.tables.records import Records
from core import Model, Schema
from tests.app.harness import ok
from tests.core.networks import dense

TABLE = b"V1,V2\n" + "".join(f"{20_000 + 700 * n},{n * 37 % 50 * 100}\n" for n in range(50)).encode()


def test_a_draft_takes_its_meanings_from_the_dictionary_and_the_catalogue_lists_them(embedded_service):
    dictionary = embedded_service.upload(b"name,text\nV1,Monthly income\nV2,Credit card balance\n")
    body = {"file_id": embedded_service.upload(TABLE), "dictionary_file_id": dictionary, "currency": "EUR"}
    draft = ok(embedded_service.post("/v1/drafts", json=body))
    assert (draft["currency"], draft["monthly_budget_share"], draft["features"][0]["per"]) == (
        "EUR",
        0.1,
        "month",
    )
    labels = {each["name"]: each["label"] for each in ok(embedded_service.get("/v1/meanings"))["items"]}
    assert [labels[f["meaning"]] for f in draft["features"]] == [
        "your income",
        "what you owe on your credit cards",
    ]


def test_a_report_says_where_the_model_runs_against_a_meaning():
    meanings = {"V1": "income", "V2": "revolving_balance"}
    schema = Schema.from_json([{"name": k, "meaning": v, "min": 0, "max": 1e5} for k, v in meanings.items()])
    model = Model(dense([([[1e-4], [1e-3]], [-6])]), schema, "1")
    [notice] = read_population(Records(io.BytesIO(TABLE), schema), model, None, []).notices
    assert notice.code == "against_meaning" and "V2 (100%)" in notice.message and "V1" not in notice.message


def test_words_leave_a_revision_equivalent_and_a_budget_does_not():
    def terms(feature, **model):
        features = [{"name": "x", "min": 0, "max": 9, "change": "none"} | feature]
        return _without_wording({"features": features, "rules": [], "cutoff": 0.5} | model)

    worded = {"meaning": "bankruptcies", "reasons": {"too_high": "A bankruptcy."}}
    assert terms({}) == terms(worded, currency="USD")
    assert terms({"meaning": "income"}) != terms({"meaning": "income"}, monthly_budget_share=0.1)


def test_a_batchs_csv_names_the_wait_once_for_all_that_it_clears(embedded_service):
    count = {"meaning": "inquiries", "kind": "integer", "min": 0, "max": 9, "change": "decrease"}
    features = [count | {"name": f"inq_{months}", "window_months": months} for months in (3, 6)]
    file_id = embedded_service.upload(dense([([[-1], [-1]], [0.5])]))
    body = {"id": "waiting", "file_id": file_id, "features": features, "favorable_class": "1"}
    ok(embedded_service.post("/v1/models", json=body | {"defaults": {"tau": 1}}), 201)
    body = {"model_id": "waiting", "file_id": embedded_service.upload(b"inq_3,inq_6\n1,2\n")}
    batch = embedded_service.ended(ok(embedded_service.post("/v1/batches", json=body), 202))
    text = embedded_service.get(f"/v1/batches/{batch['id']}/rows", params={"format": "csv"}).text
    [row] = csv.DictReader(io.StringIO(text))
    assert row["advice"] == "For the next 6 months, apply for no new credit."
