"""Letters over HTTP and by `trex letter`, read as their applicant would read them."""

import re
from html.parser import HTMLParser

import pytest

from tests.app.harness import ok, refused

CARD = b"""feature,bin,points
base,,500
debt,"(-inf, 4000)",60
debt,"[4000, inf)",0
income,"(-inf, 30000)",0
income,"[30000, inf)",20
income,Missing,-30
"""
DEBT = {"name": "debt", "min": 0, "max": 20_000, "step": 100, "change": "decrease", "per_month": 600}
WORDS = {"label": "card debt", "unit": "EUR", "translations": {"de": {"label": "Kartenschulden"}}}
INCOME = {"name": "income", "min": 0, "max": 90_000, "max_change": 1, "nullable": True, "if_missing": "ask"}
OPENING = "Dear <b>customer</b> & {friend},"
DEFINITION = {
    "cutoff": 550,
    "features": [DEBT | WORDS, INCOME],
    "policy": [{"code": "CAP", "text": "Debts are over our limit.", "require": {"debt": {"max": 7000}}}],
    "letter": {"en": {"opening": OPENING}},
    "defaults": {"tau": 1, "tolerance": 0.1},
}
APPLICANT = {"debt": 8000, "income": 20_000}


def register(service, **fields):
    body = service.registration(CARD, format="points")
    identity = {name: body[name] for name in ("id", "file_id", "format")}
    return ok(service.post("/v1/models", json=identity | DEFINITION | fields), 201)["id"]


def letter(service, answer, **query):
    response = service.get(f"/v1/counterfactuals/{answer['id']}/letter", params=query)
    assert response.status_code == 200, response.text
    return response.text


@pytest.fixture(scope="module")
def model_id(embedded_service):
    rows = "debt,income\n" + "".join(f"{100 * n},{700 * n}\n" for n in range(100))
    return register(embedded_service, reference_file_id=embedded_service.upload(rows.encode()))


def test_a_letter_gives_the_reasons_apart_from_a_plan_with_its_months(embedded_service, model_id):
    answer = embedded_service.explain(model_id, APPLICANT, months=24, soonest=True, include_reasons=True)
    reasons, plan = letter(embedded_service, answer).split("What you can do")
    assert reasons.count("\n- ") == len(answer["reasons"]) and "- Debts are over our limit." in reasons
    # The card approves a debt below 4,000, and 4,100 at 600 a month takes seven months.
    assert "After 7 months" in plan and "Lower card debt from €8,000 to at most €3,900." in plan
    assert "not an offer of credit" in plan
    assert not re.search(r"[θτ]|\b(tau|theta|risk|robust|score)\b", reasons + plan)


def test_each_language_has_its_own_numbers_and_a_missing_translation_holds_the_letter(
    embedded_service, model_id
):
    answer = embedded_service.explain(model_id, APPLICANT, language="de")
    german = letter(embedded_service, answer)
    assert "Kartenschulden" in german and "3.900\xa0€" in german and OPENING not in german
    spanish = embedded_service.get(f"/v1/counterfactuals/{answer['id']}/letter", params={"language": "es"})
    [hold] = spanish.json()["holds"]
    assert (spanish.status_code, hold["code"]) == (409, "words_missing") and "to debt." in hold["message"]


def test_the_lenders_text_stays_text_in_the_page(embedded_service, model_id):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    answer = embedded_service.explain(model_id, APPLICANT, reference="<script>x</script>")
    parser.feed(letter(embedded_service, answer, format="html"))
    assert OPENING in texts and "li" in tags and not {"b", "script"} & set(tags)


def test_a_missing_value_is_asked_for_without_the_values_that_would_pass(embedded_service, model_id):
    answer = embedded_service.explain(model_id, {"debt": 1000, "income": None})
    assert answer["changes"][0]["range"] == {"min": 0, "max": 90_000}
    plan = letter(embedded_service, answer).split("What you can do")[1]
    assert "income" in plan and not re.search(r"\d|would pass", plan)


def test_a_letter_reads_the_same_after_a_revision(embedded_service):
    model_id = register(embedded_service)
    answer = embedded_service.explain(model_id, APPLICANT)
    before = letter(embedded_service, answer)
    revised = DEFINITION | {"features": [DEBT | {"label": "arrears"}, INCOME], "letter": {}}
    ok(embedded_service.put(f"/v1/models/{model_id}", json=revised))
    assert letter(embedded_service, answer) == before
    assert "arrears" in letter(embedded_service, embedded_service.explain(model_id, APPLICANT))


def test_bad_input_names_its_field(embedded_service, model_id):
    path = f"/v1/counterfactuals/{embedded_service.explain(model_id, APPLICANT)['id']}/letter"
    refused(embedded_service.get(path, params={"language": "fr"}), 422, "language")
    refused(embedded_service.get(path, params={"format": "pdf"}), 422, "format")
    refused(embedded_service.ask(model_id, APPLICANT, language="fr"), 422, "language")
    refused(embedded_service.ask(model_id, APPLICANT, soonest=True), 422, "soonest")


def test_the_command_prints_the_same_letter(embedded_service, model_id, trex):
    answer = embedded_service.explain(model_id, APPLICANT)
    status, output = trex("letter", answer["id"], "--language", "de", "--url", embedded_service.url)
    assert (status, output) == (0, letter(embedded_service, answer, language="de"))
