import csv
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import TypeAdapter

from app.counterfactuals.schemas import Counterfactual
from app.demo import lender
from tests.app.harness import ok, probabilities, refused

PATH = "/v1/counterfactuals"


@pytest.mark.parametrize("name", ["heloc", "german", "ctg"])
def test_every_applicant_of_a_reference_model_gets_robust_advice(embedded_service, reference_folder, name):
    content = (reference_folder / name / "model.onnx").read_bytes()
    body = json.loads((reference_folder / name / "model.json").read_text())
    body |= {"id": f"reference-{name}", "file_id": embedded_service.upload(content)}
    assert ok(embedded_service.post("/v1/models", json=body), 201)["search"] == "gradient"
    with (reference_folder / name / "applicants.csv").open() as file:
        rows = [{column: float(cell) for column, cell in row.items()} for row in csv.DictReader(file)]

    answers = [embedded_service.explain(body["id"], row, timeout_ms=60_000) for row in rows]

    assert [answer["status"] for answer in answers] == ["robust"] * len(rows)
    points = np.array([[answer["counterfactual"][f["name"]] for f in body["features"]] for answer in answers])
    scores = probabilities(content, points)
    assert (scores >= 0.5).all()
    assert scores == pytest.approx([answer["score"] for answer in answers], abs=1e-5)
    widths = np.array([feature["max"] - feature["min"] for feature in body["features"]])
    noisy = points[:, None] + 0.1 * widths * np.random.default_rng(1).normal(size=(2000, len(widths)))
    losses = 1 - probabilities(content, noisy.reshape(-1, len(widths))).reshape(len(rows), -1)
    # Four standard errors of the service's 1,000 samples and these 2,000.
    assert np.log(np.exp(losses).mean(1)).max() < 0.2 + 4 * losses.std(1).max() * np.sqrt(1 / 1000 + 1 / 2000)


def test_an_answer_has_the_documented_form_and_says_what_it_came_from(service):
    response = service.ask(include_reasons=True, alternatives=1, samples=500.0)
    answer, model = ok(response), ok(service.get("/v1/models/demo"))
    TypeAdapter(Counterfactual).validate_json(response.content)
    assert answer.keys() == Counterfactual.__dataclass_fields__.keys()
    assert (answer["status"], answer["variant"], answer["file_id"]) == ("robust", "base", model["file_id"])
    assert (model["defaults"] | {"samples": 500, "theta": 1}).items() <= answer["settings"].items()
    assert answer["reasons"] and answer["alternatives"] and answer["plausibility"]["outlier_factor"] > 0
    assert service.get(f"{PATH}/{answer['id']}").content == response.content
    assert service.explain(**answer["settings"])["counterfactual"] == answer["counterfactual"]


def test_records_are_listed_newest_first_and_erased_by_reference(service):
    reference = f"A-{secrets.token_hex(4)}'; ü"
    answers = [service.explain(reference=reference) for _ in range(3)]
    other = service.explain(reference="another")
    assert service.explain(reference=reference, store=False)["id"] is None
    query = {"model_id": "demo", "reference": reference, "limit": 2}
    first = ok(service.get(PATH, params=query))
    second = ok(service.get(PATH, params=query | {"cursor": first["next_cursor"]}))
    assert first["items"] + second["items"] == answers[::-1] and second["next_cursor"] is None

    refused(service.delete(PATH), 422, "reference")
    ok(service.delete(PATH, params={"reference": reference}), 204)
    assert ok(service.get(PATH, params=query))["items"] == []
    refused(service.get(f"{PATH}/{answers[0]['id']}"), 404)
    assert ok(service.get(f"{PATH}/{other['id']}")) == other


def test_requests_at_once_each_get_their_own_answer(service):
    rows = [lender.APPLICANT | {"savings": 100 * number} for number in range(24)]
    with ThreadPoolExecutor(12) as threads:
        answers = list(threads.map(lambda row: service.explain(row=row), rows))
    assert [ok(service.get(f"{PATH}/{answer['id']}"))["input"] for answer in answers] == rows


def test_what_did_not_change_comes_back_as_it_was_sent(embedded_service):
    frozen = {"savings": {"change": "none"}, "income": {"change": "none"}}
    row = lender.APPLICANT | {"savings": 0.1, "income": 46_000.000000001}
    advice = embedded_service.explain(row=row, constraints=frozen)["counterfactual"]
    assert (advice["savings"], advice["income"]) == (0.1, 46_000.000000001)
    assert embedded_service.explain(row=row | {"income": 10**30})["input"]["income"] == 10**30


def test_an_applicant_who_cannot_be_approved_gets_no_advice(embedded_service):
    answer = embedded_service.explain(max_cost=0.001)
    assert answer["status"] in ("not_found", "impossible") and answer["counterfactual"] is None


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), 1e39, 10**400, None, True, "secret", ["secret"]]
)
def test_a_bad_value_is_named_and_never_repeated(embedded_service, value):
    response = embedded_service.ask(row=lender.APPLICANT | {"income": value, "debt": 987_654})
    refused(response, 422, "input.income")
    assert not any(text in response.text + embedded_service.log.read_text() for text in ("secret", "987654"))


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"row": {"income": 1}}, "input.debt"),
        ({"row": lender.APPLICANT | {"wealth": 1}}, "input.wealth"),
        ({"start": {"income": "much"}}, "start.income"),
        ({"theta": 0}, "theta"),
        ({"theta": float("nan")}, "theta"),
        ({"tau": 1.5}, "tau"),
        ({"tau": "0.2"}, "tau"),
        ({"samples": 10**9}, "samples"),
        ({"source": "uniform"}, "spread"),
        ({"thetta": 1}, "thetta"),
        ({"reference": "a\0b"}, "reference"),
        ({"constraints": {"wealth": {"max": 1}}}, "constraints.wealth"),
        ({"tau": 0.2, "target_validity": 0.9}, "body"),
    ],
)
def test_a_bad_request_names_its_field(embedded_service, fields, field):
    refused(embedded_service.ask(**fields), 422, field)


def test_a_promise_needs_a_calibration(embedded_service):
    assert refused(embedded_service.ask(target_validity=0.9, theta=2), 409)["code"] == "no_calibration"
