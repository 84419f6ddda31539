"""Advice that must not go out is held on every way by which it could reach an applicant."""

import csv
import io

import pytest

from tests.app.harness import ok, refused

CARD = b"""feature,bin,points
base,,500
debt,"(-inf, 4000)",60
debt,"[4000, inf)",0
debt,Missing,60
age,"(-inf, 65)",20
age,"[65, inf)",0
age,Missing,20
"""
DEBT = {"name": "debt", "min": 0, "max": 20_000, "step": 100, "nullable": True}
AGE = {"name": "age", "min": 18, "max": 90, "protected": True, "nullable": True}
YOUNG, OLD = {"debt": 8000, "age": 30}, {"debt": 8000, "age": 70}


def register(service, **fields):
    body = service.registration(CARD, format="points")
    identity = {name: body[name] for name in ("id", "file_id", "format")}
    definition = {"cutoff": 550, "features": [DEBT, AGE], "defaults": {"tau": 1}}
    return ok(service.post("/v1/models", json=identity | definition | fields), 201)["id"]


def holds(service, answer, **query):
    """The codes that the letter's route gives. For the language of the request, the answer has the same."""
    response = service.get(f"/v1/counterfactuals/{answer['id']}/letter", params=query)
    found = [] if response.status_code == 200 else refused(response, 409)["holds"]
    assert not found or response.json()["code"] == "letter_held"
    assert query or found == answer["holds"]
    return [hold["code"] for hold in found]


@pytest.fixture(scope="module")
def model_id(embedded_service):
    rows = "debt,age\n" + "".join(f"{100 * n},{20 + n % 40}\n" for n in range(100))
    return register(embedded_service, reference_file_id=embedded_service.upload(rows.encode()))


@pytest.mark.parametrize("asked", [True, False])
def test_a_protected_reason_holds_the_letter_whether_or_not_it_is_listed(embedded_service, model_id, asked):
    answer = embedded_service.explain(model_id, OLD, include_reasons=asked)
    assert holds(embedded_service, answer) == ["protected_reason"]
    assert [reason["code"] for reason in answer["reasons"]] == ["debt", "age"] * asked
    assert not holds(embedded_service, embedded_service.explain(model_id, YOUNG, include_reasons=asked))


def test_without_reference_data_a_protected_feature_that_costs_points_holds_it(embedded_service):
    model_id = register(embedded_service)
    assert holds(embedded_service, embedded_service.explain(model_id, OLD)) == ["reasons_unchecked"]
    assert not holds(embedded_service, embedded_service.explain(model_id, YOUNG))


def test_a_closing_in_another_language_alone_holds_it(embedded_service):
    model_id = register(embedded_service, letter={"en": {"closing": "Your rights."}})
    answer = embedded_service.explain(model_id, YOUNG, language="de")
    assert holds(embedded_service, answer) == ["closing_missing", "words_missing"]
    assert not holds(embedded_service, answer, language="en")


def test_an_unreviewed_feature_holds_it(embedded_service):
    model_id = register(embedded_service, features=[DEBT | {"reviewed": False}, AGE])
    assert holds(embedded_service, embedded_service.explain(model_id, YOUNG)) == ["unreviewed_feature"]


def test_a_value_far_out_is_named_in_an_answer_and_in_a_check(embedded_service, model_id):
    answer = embedded_service.explain(model_id, YOUNG | {"debt": -5000})
    assert holds(embedded_service, answer) == ["value_out_of_range"]
    assert "debt" in answer["holds"][0]["message"]
    answer = embedded_service.explain(model_id, YOUNG | {"debt": 60_000})
    assert not holds(embedded_service, answer)
    path = f"/v1/counterfactuals/{answer['id']}/check"
    check = ok(embedded_service.post(path, json={"input": YOUNG | {"debt": -5000}}))
    assert [warning["code"] for warning in check["warnings"]] == ["value_out_of_range"]
    blank = dict.fromkeys(YOUNG)
    refused(embedded_service.post(path, json={"input": blank}), 422, "input")
    refused(embedded_service.ask(model_id, blank), 422, "input")


def test_the_commands_say_what_is_held_and_a_batch_prints_none_of_its_sentences(
    embedded_service, model_id, trex, tmp_path
):
    url, applicants, advice = ("--url", embedded_service.url), tmp_path / "in.csv", tmp_path / "out.csv"
    applicants.write_text("id,debt,age\na,8000,30\nb,8000,70\nc,,\nd,8.000,30\n")
    status, output = trex("batch", model_id, str(applicants), "-o", str(advice), "--reasons", *url)
    assert status == 0 and "1 of the rows is held" in output and "4 in all" in output
    sent, held, blank, doubtful = csv.DictReader(io.StringIO(advice.read_text("utf-8-sig")))
    assert sent["advice"] and sent["reason_texts"] and not sent["holds"]
    assert (held["advice"], held["reason_texts"], held["holds"]) == ("", "", "protected_reason")
    assert (blank["status"], doubtful["status"]) == ("invalid", "invalid")
    assert "blank" in blank["message"] and "thousands" in doubtful["message"]
    status, output = trex("letter", held["counterfactual_id"], *url)
    assert status and "protected_reason" in output
    _, output = trex("explain", model_id, str(applicants), "--row", "1", *url)
    assert "protected_reason" in output and "trex letter" not in output
