"""Counteroffers on their way to the applicant: in answers, letters, batches, reports and drafts."""

import csv
import io
import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.app import notices
from tests.app.harness import ok, refused

# 550 points are approved: a loan under 9,550 or, for a larger one, card balances under 4,000.
CARD = b"""feature,bin,points
base,,500
debt,"(-inf, 4000)",60
debt,"[4000, inf)",0
amount,"(-inf, 9550)",55
amount,"[9550, 20000)",0
amount,"[20000, inf)",-40
"""
DEBT, INCOME, _ = notices.FEATURES
AMOUNT = {"name": "amount", "meaning": "loan_amount", "min": 500, "max": 40_000, "step": 100}
FEATURES = [DEBT, AMOUNT | {"change": "decrease", "weight": 0.1}, INCOME | {"model_input": False}]
OFFERS = {"apr": 0.12, "terms": [36, 60], "max_payment_to_income": 0.2, "valid_days": 14}
DEFAULTS = {"tau": 1, "months": 24, "soonest": True, "counteroffers": 3}
DECLINED = {"debt": 8000, "amount": 12_000, "income": 48_000}


def past_applicants():
    rows = [(100 * n, 2000 + 250 * (7 * n % 100), 48_000) for n in range(100)]
    points = (500 + 60 * (d < 4000) + 55 * (a < 9550) - 40 * (a >= 20_000) for d, a, _ in rows)
    lines = [",".join(map(str, (*row, score))) for row, score in zip(rows, points, strict=True)]
    return "\n".join(["debt,amount,income,own_score", *lines]).encode()


def definition(creditor=notices.US, **fields):
    return notices.definition(creditor, features=FEATURES, offers=OFFERS) | fields


def register(service, creditor=notices.US, **fields):
    body = service.registration(CARD, format="points")
    identity = {name: body[name] for name in ("id", "file_id", "format")}
    identity |= {"reference_file_id": service.upload(past_applicants()), "defaults": DEFAULTS}
    return ok(service.post("/v1/models", json=identity | definition(creditor, **fields)), 201)["id"]


@pytest.fixture(scope="module")
def model_id(embedded_service):
    return register(embedded_service)


def text_of(service, answer, **fields):
    letter = ok(notices.issue(service, answer, **fields), 201)
    return " ".join(notices.pages_of(notices.document(service, letter))), letter


def test_the_notice_leads_with_the_offer_and_its_deadline_and_then_plans_for_the_full_loan(
    embedded_service, model_id
):
    answer = embedded_service.explain(model_id, DECLINED)
    assert answer["counteroffers"][0] == {
        **{"amount": 9500, "term_months": 60, "down_payment": None, "apr": 0.12},
        **{"monthly_payment": 211.32, "total_repayment": 12_679.2, "score": 555, "tier": None},
        "input": DECLINED | {"amount": 9500},
    }
    assert [change["feature"] for change in answer["changes"]] == ["debt"]
    text, letter = text_of(embedded_service, answer)
    last = datetime.fromisoformat(letter["issued_at"]).astimezone(ZoneInfo("America/Chicago")) + timedelta(14)
    in_order = ["$9,500", f"{last:%B} {last.day}, {last.year}", "$211.32", "$12,679.20"]
    in_order += ["the loan that you asked for", "$4,100", "principal reasons", "Equal Credit"]
    places = [text.index(each) for each in in_order]
    assert places == sorted(places)
    assert "This letter is not an offer" not in text
    plain = embedded_service.get(f"/v1/counterfactuals/{answer['id']}/letter").text
    assert "$211.32" in plain and "This letter is not an offer" not in plain


@pytest.mark.parametrize(("language", "words"), [("es", "Cuota mensual"), ("de", "Monatliche Rate")])
def test_the_offer_is_in_the_letters_language(embedded_service, language, words):
    answer = embedded_service.explain(register(embedded_service, notices.EU), DECLINED)
    text, _ = text_of(embedded_service, answer, language=language)
    assert words in text and "211,32 €" in text and "offer" not in text


def test_a_letter_has_no_plan_that_leads_to_less_than_the_offer(embedded_service, model_id):
    answer = embedded_service.explain(model_id, DECLINED, constraints={"debt": {"change": "none"}})
    assert answer["counterfactual"]["amount"] <= answer["counteroffers"][0]["amount"]
    text, _ = text_of(embedded_service, answer)
    assert "$9,500" in text and "would pass" not in text and "found no steps" in text


def test_an_offer_on_limits_that_were_not_reviewed_is_held(embedded_service):
    features = [DEBT, FEATURES[1] | {"reviewed": False}, FEATURES[2]]
    answer = embedded_service.explain(register(embedded_service, features=features), DECLINED)
    assert [hold["code"] for hold in answer["holds"]] == ["unreviewed_feature"]


def test_until_there_is_a_rate_the_default_waits_and_a_request_is_refused(embedded_service):
    model_id = register(embedded_service, offers=OFFERS | {"apr": None})
    answer = embedded_service.explain(model_id, DECLINED)
    assert (answer["counteroffers"], answer["settings"]["counteroffers"]) == ([], 0)
    refused(embedded_service.ask(model_id, DECLINED, counteroffers=1), 422, "counteroffers")
    tiers = [{"name": "A", "cutoff": 550, "apr": 0.09}]
    ok(
        embedded_service.put(
            f"/v1/models/{model_id}", json=definition(offers=OFFERS | {"apr": None}, tiers=tiers)
        )
    )
    assert embedded_service.explain(model_id, DECLINED)["counteroffers"][0]["apr"] == 0.09
    wrong = definition(offers=OFFERS | {"apr": 12})
    refused(embedded_service.put(f"/v1/models/{model_id}", json=wrong), 422, "offers.apr")


def test_a_promise_outlives_new_terms_and_a_request_without_offers_gets_the_measured_plan(embedded_service):
    service, model_id = embedded_service, register(embedded_service)
    for number in range(6):
        file_id = service.upload(CARD.replace(b"base,,500", b"base,,%d" % (501 + number)))
        ok(
            service.post(
                f"/v1/models/{model_id}/variants",
                json={"name": f"v{number}", "file_id": file_id, "format": "points"},
            ),
            201,
        )
    body = {"model_id": model_id, "file_id": service.upload(past_applicants()), "source": "variants"}
    assert service.ended(ok(service.post("/v1/calibrations", json=body), 202))["status"] == "succeeded"
    ok(service.put(f"/v1/models/{model_id}", json=definition(offers=OFFERS | {"apr": 0.1, "step": 500})))
    asked = {"source": "variants", "target_validity": 0.5}
    usual, other = (service.explain(model_id, DECLINED, counteroffers=count, **asked) for count in (1, 0))
    assert usual["promise"]["validity"] == 0.5 and other["promise"] == usual["promise"]
    assert (len(usual["counteroffers"]), other["counteroffers"]) == (1, [])
    # Without offers and without a promise, the plan would be to borrow less.
    plain = service.explain(model_id, DECLINED, counteroffers=0)
    assert other["counterfactual"] == usual["counterfactual"] != plain["counterfactual"]


def test_a_batch_and_a_report_carry_the_offers(embedded_service, model_id, trex, tmp_path):
    rows = [f"8000,{amount},48000,{group}" for amount, group in [(12_000, "a"), (30_000, "b")] * 12]
    (table := tmp_path / "rows.csv").write_text("\n".join(["debt,amount,income,region", *rows]))
    url = ["--url", embedded_service.url]
    assert trex("batch", model_id, table, "-o", tmp_path / "out.csv", *url)[0] == 0
    first, second, *_ = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig")))
    assert (float(first["counteroffer.amount"]), float(first["counteroffer.monthly_payment"])) == (
        9500,
        211.32,
    )
    assert "$9,500" in first["counteroffers"]
    assert (second["counteroffer.amount"], second["warnings"]) == ("", "no_counteroffer")

    status, output = trex("report", model_id, table, "-g", "region", "-o", tmp_path / "report.json", *url)
    assert status == 0 and "Counteroffers: 50.0% of the declined, for 114,000 in all" in output
    groups = json.loads((tmp_path / "report.json").read_text())["groups"]
    assert [(g["value"], g["counteroffer_share"], g["counteroffer_amount"]) for g in groups] == [
        ("a", 1, 114_000),
        ("b", 0, 0),
    ]
    page = embedded_service.get(f"/v1/reports/{output.split('Report ')[1].split()[0]}/html").text
    assert page.count("114,000") == 3
    assert "211.32" in trex("explain", model_id, table, "--counteroffers", 1, *url)[1]


def test_a_draft_has_offers_that_lack_only_the_rate(embedded_service):
    rows = [
        f"{1000 + 100 * n},{(36, 60)[n % 3 == 0]} months,{30_000 + 500 * (7 * n % 100)}" for n in range(100)
    ]
    table = embedded_service.upload("\n".join(["loan_amount,term,annual_income", *rows]).encode())
    draft = ok(embedded_service.post("/v1/drafts", json={"file_id": table}))
    assert {name: value for name, value in draft["offers"].items() if value is not None} == {
        **{"terms": [36, 60], "step": 100, "min_amount_share": 0.5},
        **{"max_payment_to_income": 0.2, "valid_days": 30},
    }
    assert draft["defaults"]["counteroffers"] and any("offers.apr" in note for note in draft["notes"])
