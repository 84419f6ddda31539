"""Complete notices, read back from their PDFs as an applicant and a compliance officer would read them."""

import base64
import html
import io
import json
import re
import secrets
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from PIL import Image
from pypdf import PdfReader

from tests.app import notices
from tests.app.harness import ok, refused
from tests.app.notices import (
    AGENCY,
    DECLINED,
    EU,
    RECIPIENT,
    REGULATOR,
    REPORT,
    US,
    definition,
    document,
    issue,
    pages_of,
    register,
)

# What each law asks for, in the words by which a reader of that language would look for it.
REQUIRED = {
    ("us", "en"): "unable to approve|principal reasons|Equal Credit Opportunity Act|race, color, religion, "
    "national origin, sex, marital status or age|binding contract|public assistance|good "
    "faith|Consumer Credit "
    "Protection Act|did not make the decision|free copy|60 days|dispute|612|March 4, 2026|300 to 850|$4,100",
    ("us", "es"): "motivos principales|Equal Credit Opportunity Act|raza, color, religión|asistencia pública|"
    "buena fe|no tomó la decisión|copia gratuita|60 días|disputar|612|4 de marzo de 2026|de 300 a 850|$4,100",
    (
        "us",
        "de",
    ): "wichtigsten Gründe|Equal Credit Opportunity Act|Familienstand|Sozialleistungen|gutem Glauben|"
    "nicht getroffen|kostenlose Kopie|60 Tagen|beanstanden|612|4. März 2026|300 bis 850|4.100 $",
    (
        "eu",
        "en",
    ): "principal reasons|automated processing|human intervention|explanation|point of view|contest|"
    "review|credit database|debt advice|4 March 2026|€4,100",
    (
        "eu",
        "es",
    ): "motivos principales|tratamiento automatizado|intervención humana|explicación|punto de vista|"
    "impugnar|revisión|base de datos|asesoramiento|4.100 €",
    ("eu", "de"): "wichtigsten Gründe|automatisierte Verarbeitung|Eingreifen einer Person|Erläuterung|"
    "Standpunkt|anfechten|überprüft|Kreditdatenbank|Schuldnerberatung|4.100 €",
}
POINTS_PER_MM = 72 / 25.4
# The paper's size, and the left, top, right and bottom of the envelope's window on it, in millimeters.
PAPER = {"us": ((215.9, 279.4), (22.2, 52, 136, 80.4)), "eu": ((210, 297), (20, 62.7, 105, 90))}


@pytest.fixture(scope="module")
def models(embedded_service):
    Image.new("RGB", (900, 300), "navy").save(logo := io.BytesIO(), "JPEG")
    with_logo = US | {"logo_file_id": embedded_service.upload(logo.getvalue())}
    return {"us": register(embedded_service, with_logo), "eu": register(embedded_service, EU)}


def holds_of(response):
    problem = refused(response, 409)
    assert problem["code"] == "letter_held" and all(hold["message"] for hold in problem["holds"])
    return [hold["code"] for hold in problem["holds"]]


def letters_only(text):
    return re.sub(r"[\W_]", "", text)


@pytest.mark.parametrize(("jurisdiction", "language"), REQUIRED)
def test_a_notice_has_all_that_its_law_asks_for(embedded_service, models, jurisdiction, language):
    answer = embedded_service.explain(models[jurisdiction], DECLINED, reference="A-7", language=language)
    assert not answer["reasons"]
    letter = ok(issue(embedded_service, answer, credit_report=REPORT), 201)
    first, *others = pages_of(pdf := document(embedded_service, letter))
    whole, creditor = " ".join([first, *others]), {"us": US, "eu": EU}[jurisdiction]
    parties = [RECIPIENT, creditor, AGENCY, *[REGULATOR] * (jurisdiction == "us")]
    facts = [line for party in parties for line in (party["name"], *party["address"], party.get("phone", ""))]
    reasons = embedded_service.explain(
        models[jurisdiction], DECLINED, include_reasons=True, language=language
    )
    for part in [*REQUIRED[jurisdiction, language].split("|"), *facts, *REPORT["key_factors"], "A-7"]:
        assert part in whole, part
    assert len(reasons["reasons"]) == 2 and all(reason["text"] in first for reason in reasons["reasons"])
    # Paying 4,100 off at 600 a month takes seven months.
    assert re.search(r"4.100.*\b7 |\b7 .*4.100", first) and "{" not in whole
    assert ("Equal Credit" in whole) == (jurisdiction == "us")

    reader, (size, window) = PdfReader(io.BytesIO(pdf)), PAPER[jurisdiction]
    assert reader.root_object["/Lang"] == language and "/StructTreeRoot" in reader.root_object
    assert [side / POINTS_PER_MM for side in reader.pages[0].mediabox[2:]] == pytest.approx(size, abs=0.1)
    assert len(reader.pages[0].images) == (jurisdiction == "us")
    assert in_window(reader.pages[0], window) == letters_only(
        RECIPIENT["name"] + "".join(RECIPIENT["address"])
    )


def in_window(page, window):
    left, top, right, bottom = (POINTS_PER_MM * side for side in window)
    shown = []

    def note(text, matrix, text_matrix, *_):
        x = matrix[4] + text_matrix[4] * matrix[0]
        y = page.mediabox.height - matrix[5] - text_matrix[5] * matrix[3]
        shown.append(text * (left <= x <= right and top <= y <= bottom))

    page.extract_text(visitor_text=note)
    return letters_only("".join(shown))


def test_the_three_documents_say_the_same_and_users_text_stays_text(embedded_service):
    markup = '#panic("x") *b* _i_ <b>x</b> $x$ @y ] \\ #{1+1} // z'
    words = {
        "en": {"closing": f"{markup}\n\nYours, {{ creditor_name }}", "ecoa": "See below. {standard_text}"}
    }
    answer = embedded_service.explain(register(embedded_service, letter=words), DECLINED)
    recipient = {"name": "{date} <i>Ωμέγα</i> #link(1)", "address": ["= 1 - [x]", "Ж" * 120]}
    letter = ok(issue(embedded_service, answer, recipient=recipient, credit_report=REPORT), 201)
    text, page = (document(embedded_service, letter, format).decode() for format in ("text", "html"))
    assert markup in text and recipient["name"] in text and f"Yours, {US['name']}" in text
    assert "See below. The federal Equal" in text and "<i>" not in page
    assert letters_only(html.unescape(re.sub("<.*?>", "", page.split("<body>")[1]))) == letters_only(text)
    printed = letters_only("".join(pages_of(document(embedded_service, letter))))
    assert all(letters_only(line) in printed for line in text.splitlines())


def test_a_letter_is_dated_where_the_creditor_is_and_never_changes(service):
    # At any hour, one of these two has another date than UTC.
    zones = [ZoneInfo("Pacific/Kiritimati"), ZoneInfo("Pacific/Pago_Pago")]
    zone = next(zone for zone in zones if datetime.now(zone).date() != datetime.now(UTC).date())
    model_id = register(service, US | {"timezone": zone.key})
    answer, key = service.explain(model_id, DECLINED, reference="A-1"), {"Idempotency-Key": model_id}
    letter = ok(issue(service, answer, key), 201)
    issued_at = datetime.fromisoformat(letter["issued_at"])
    day, before = issued_at.astimezone(zone).date(), [document(service, letter, f) for f in ("pdf", "text")]
    assert f"{day:%B} {day.day}, {day.year}" in before[1].decode() and letter["honored_until"] is None

    ok(
        service.put(
            f"/v1/models/{model_id}", json=definition(US | {"name": "Merged Bank", "timezone": zone.key})
        )
    )
    assert [document(service, letter, format) for format in ("pdf", "text")] == before
    assert ok(issue(service, answer, key), 201) == letter == ok(service.get(f"/v1/letters/{letter['id']}"))
    second = ok(issue(service, answer, language="es"), 201)
    assert b"Merged Bank" in document(service, second, "text")

    def listed(**query):
        return ok(service.get("/v1/letters", params={"model_id": model_id, **query}))["items"]

    assert listed() == listed(reference=" A-1") == listed(date=day) == [second, letter]
    assert listed(reference="A-2") == listed(date=day - timedelta(days=1)) == []
    assert listed(since=second["issued_at"]) == [second] and listed(until=second["issued_at"]) == [letter]


def test_without_a_plan_there_are_still_reasons_and_the_approved_get_no_notice(embedded_service, models):
    hopeless = embedded_service.explain(models["us"], DECLINED | {"defaults": 2})
    text = document(embedded_service, ok(issue(embedded_service, hopeless), 201), "text").decode()
    # Those who only just pass have a low income too, so that is no principal reason.
    assert "paid late" in text and "credit cards" in text and "Your income" not in text
    assert not hopeless["changes"] and text.count("\n- ") == 2 and "apply again when" in text
    assert "would pass" not in text and "credit report" not in text and "Equal Credit" in text
    approved = embedded_service.explain(models["us"], DECLINED | {"debt": 0})
    assert holds_of(issue(embedded_service, approved, release={"note": "Send it."})) == ["not_declined"]


def test_an_incomplete_notice_is_held_until_it_is_completed(embedded_service):
    service, release = embedded_service, {"note": "Send it."}
    model_id = register(service, None, score_column=None)
    answer, path = service.explain(model_id, DECLINED), f"/v1/models/{model_id}"
    assert holds_of(issue(service, answer, release=release)) == ["creditor_missing", "parity_missing"]
    assert service.get(f"/v1/counterfactuals/{answer['id']}/letter").status_code == 200

    ok(service.put(path, json=definition(US | {"regulator": None})))
    assert holds_of(issue(service, answer)) == ["regulator_missing"]
    ok(service.put(path, json=definition(US, letter={"de": {"closing": "Gruß"}})))
    answer = service.explain(model_id, DECLINED, include_reasons=True)
    assert holds_of(issue(service, answer)) == ["closing_missing"]
    ok(service.put(path, json=definition(US, letter={"en": {"closing": "Quote {reference}."}})))
    assert holds_of(issue(service, answer)) == ["placeholder_empty"]
    ok(service.put(path, json=definition(US, score_column=None)))
    for lacking in ({"score_date": None}, {"key_factors": ["38"]}, {"agency": AGENCY | {"phone": None}}):
        assert holds_of(issue(service, answer, credit_report=REPORT | lacking)) == [
            "credit_report_incomplete"
        ]
    unprintable = RECIPIENT | {"name": "A \U000e0fff\ue000"}
    assert holds_of(issue(service, answer, recipient=unprintable)) == ["font_missing"]
    assert not ok(service.get("/v1/letters", params={"model_id": model_id}))["items"]
    ok(issue(service, answer, credit_report={"agency": AGENCY}), 201)


def test_a_candidate_that_brings_its_scores_holds_nothing_up(embedded_service):
    service, model_id = embedded_service, register(embedded_service)
    path, file_id = f"/v1/models/{model_id}/variants", service.upload(notices.CARD.replace(b",20", b",25"))
    candidate = {"name": "june", "file_id": file_id, "weight": 0}
    refused(service.post(path, json=candidate | {"score_column": "own_score"}), 422, "score_column")
    ok(service.post(path, json=candidate), 201)
    earlier = service.explain(model_id, DECLINED)
    ok(service.post(f"{path}/june/promote", json={}))
    answer = service.explain(model_id, DECLINED)
    assert holds_of(issue(service, answer)) == ["parity_missing"]
    ok(issue(service, earlier), 201)

    table = notices.past_applicants(lambda *row: notices.points(*row) + 5 * (row[1] >= 30_000))
    scores = {"score_column": "own_score", "scores_file_id": service.upload(table)}
    assert ok(service.post(path, json=candidate | scores), 201)["parity"]["rows"] == 100
    ok(issue(service, answer), 201)


def test_a_manager_releases_a_matter_of_judgment_and_that_is_logged(deployed_service):
    service, release = deployed_service, {"note": f"Checked {secrets.token_hex(4)}."}
    debt, income, defaults = notices.FEATURES
    model_id = register(service, features=[debt | {"reviewed": False}, income, defaults])
    with service.with_new_key("web") as web, service.with_new_key("branch") as branch:
        answer = web.explain(model_id, DECLINED)
        assert holds_of(held := issue(web, answer)) == ["unreviewed_feature"] and held.json()["releasable"]
        approved = web.explain(model_id, DECLINED | {"debt": 0})
        assert refused(issue(web, approved), 409)["releasable"] is False
        refused(issue(web, answer, release=release), 403)
        refused(issue(branch, answer), 404)
        letter = ok(issue(service, answer, release=release), 201)
        assert [hold["code"] for hold in letter["release"]["holds"]] == ["unreviewed_feature"]
        assert document(web, letter) and not ok(branch.get("/v1/letters"))["items"]
        refused(branch.get(f"/v1/letters/{letter['id']}/document"), 404)
    [entry] = [each for each in ok(service.get("/v1/changes"))["items"] if each["details"].get("release")][:1]
    assert entry["details"]["release"] == release | {"holds": ["unreviewed_feature"]}
    assert entry["details"]["id"] == letter["id"]


def test_erasure_reaches_letters_and_no_log_has_a_recipient(service):
    model_id, name = register(service), f"Kim {secrets.token_hex(4)}"
    erased, kept = (service.explain(model_id, DECLINED, reference=each) for each in ("A-1", "A-2"))
    key, recipient = {"Idempotency-Key": name}, RECIPIENT | {"name": name}
    letter, other = ok(issue(service, erased, key, recipient=recipient), 201), ok(issue(service, kept), 201)
    refused(issue(service, erased, recipient=recipient | {"address": []}), 422, "recipient.address")
    response = service.delete("/v1/counterfactuals", params={"model_id": model_id, "reference": "A-1"})
    assert response.headers["Erased-Letters"] == response.headers["Erased-Advice"] == "1"
    refused(service.get(f"/v1/letters/{letter['id']}/document"), 404)
    refused(issue(service, erased, key, recipient=recipient), 404)
    assert name not in service.log.read_text() + service.get("/v1/changes").text

    assert (
        refused(service.delete(f"/v1/counterfactuals/{kept['id']}"), 409)["code"] == "counterfactual_in_use"
    )
    ok(service.delete(f"/v1/letters/{other['id']}"), 204)
    ok(service.delete(f"/v1/counterfactuals/{kept['id']}"), 204)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"letter": {"es": {"closing": "Hola {nombre}"}}}, "letter.es.closing"),
        ({"letter": {"en": {"ecoa": " "}}}, "letter.en.ecoa"),
        ({"creditor": US | {"timezone": "Central"}}, "creditor.timezone"),
        ({"creditor": US | {"logo_file_id": b"no image"}}, "creditor.logo_file_id"),
    ],
)
def test_a_bad_creditor_or_wording_is_refused_when_it_is_saved(embedded_service, models, fields, field):
    if logo := fields.get("creditor", {}).get("logo_file_id"):
        fields = {"creditor": US | {"logo_file_id": embedded_service.upload(logo)}}
    refused(embedded_service.put(f"/v1/models/{models['eu']}", json=definition(**fields)), 422, field)
    refused(
        embedded_service.post("/v1/letters/preview", json={"model_id": models["eu"], **fields}), 422, field
    )


def test_the_logo_stays_while_a_model_has_it(embedded_service, models):
    logo = ok(embedded_service.get(f"/v1/models/{models['us']}"))["creditor"]["logo_file_id"]
    assert refused(embedded_service.delete(f"/v1/files/{logo}"), 409)["code"] == "file_in_use"


def test_every_block_can_be_replaced_in_a_preview_that_stores_nothing(embedded_service):
    service, model_id = embedded_service, register(embedded_service, None, honor={})
    blocks = ok(service.get("/v1/letters/wording"))["blocks"]
    words = {"de": {block["name"]: f"[{block['name']}] {{recipient_name}}" for block in blocks}}
    hopeless, shown = service.explain(model_id, DECLINED | {"defaults": 2}), ""
    planned = service.explain(model_id, DECLINED)
    for answer, creditor in ((planned, US), (hopeless, EU | {"regulator": REGULATOR})):
        body = {"creditor": creditor, "letter": words, "language": "de", "credit_report": REPORT}
        preview = ok(service.post("/v1/letters/preview", json=body | {"counterfactual_id": answer["id"]}))
        assert not preview["holds"] and "Vorschau" in pages_of(base64.b64decode(preview["pdf"]))[0]
        shown += preview["text"]
    # Blocks about an offer show only where the model makes one.
    expected = {block["name"] for block in blocks if not re.match("offer|no_other_offer", block["name"])}
    assert expected <= set(re.findall(r"\[(\w+)\] Jane Doe", shown))
    assert (
        US["name"]
        in ok(service.post("/v1/letters/preview", json={"model_id": model_id, "creditor": US}))["html"]
    )
    for path, count in (("letters", 0), ("counterfactuals", 2)):
        assert len(ok(service.get(f"/v1/{path}", params={"model_id": model_id}))["items"]) == count


def test_the_command_issues_a_notice_and_gets_it_again(embedded_service, models, trex, tmp_path):
    answer, url = embedded_service.explain(models["us"], DECLINED), ("--url", embedded_service.url)
    to = "--to", "Kim Lee", "--address", "1 Oak Lane", "--address", "Peoria, IL 61602"
    assert trex("letter", answer["id"], *to, "-o", tmp_path / "absent/a.pdf", *url)[0] == 1
    status, output = trex("letter", answer["id"], *to, "-o", tmp_path / "a.pdf", *url)
    [letter] = ok(embedded_service.get("/v1/letters", params={"counterfactual_id": answer["id"]}))["items"]
    assert status == 0 and letter["id"] in output
    assert (tmp_path / "a.pdf").read_bytes() == document(embedded_service, letter)
    assert "Dear Kim Lee," in trex("letter", letter["id"], "--issued", *url)[1]


def test_the_command_gives_a_creditor_its_logo(embedded_service, trex, tmp_path):
    model_id, spec, logo = register(embedded_service, EU), tmp_path / "spec.json", tmp_path / "logo.png"
    spec.write_text(json.dumps(definition(EU, revision=1)))
    Image.new("RGBA", (40, 90), "red").save(logo)
    status, output = trex("update", model_id, "--spec", spec, "--logo", logo, "--url", embedded_service.url)
    assert status == 0 and json.loads(spec.read_text())["creditor"]["logo_file_id"] in output
    letter = ok(issue(embedded_service, embedded_service.explain(model_id, DECLINED)), 201)
    assert len(PdfReader(io.BytesIO(document(embedded_service, letter))).pages[0].images) == 1
