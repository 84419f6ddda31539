import csv
import math
import re

import pytest
from playwright.sync_api import expect

from app.demo import lender
from tests.app.console.steps import (
    ADVICE,
    MARKUP,
    card,
    figure,
    follow,
    press,
    settle,
    type_applicant,
    type_values,
    visit,
)
from tests.app.harness import ok, probabilities
from tests.app.retraining.family import ROW


def expect_advice(page, answer):
    """The page comes to show this answer of the API."""
    advice = card(page, "Advice")
    assert answer["changes"]
    expect(advice.locator("td strong")).to_have_text(
        [re.compile(rf"^\$?{change['after']:,}%?$") for change in answer["changes"]]
    )
    expect(figure(advice, "Score")).to_have_text(f"{math.floor(answer['score'] * 1000) / 1000:.3f}")


@pytest.fixture(scope="module")
def odd_model(embedded_service):
    """Every kind of feature, with markup wherever a user's text can be, and a limit among its defaults."""
    features = [
        *lender.FEATURES[:5],
        {"name": "late", "label": MARKUP, "kind": "ordinal", "values": [0, 1, 2, MARKUP], "change": "none"},
        {"name": "__proto__", "kind": "category", "values": ["a" * 60, "b", "c"], "encoding": "index"},
        {"name": "bonus", "min": 0, "max": 1, "nullable": True, "model_input": False},
        {"name": "burden", "derived": {"ratio": ["debt", "income"]}, "model_input": False},
    ]
    rules = [{"kind": "implies", "when": {"late": {"values": [MARKUP]}}, "then": {"burden": {"max": 9}}}]
    defaults = {"tau": 0.4, "sigma": 0.02, "constraints": {"card_use": {"min": 40}}}
    return embedded_service.register(features=features, rules=rules, defaults=defaults)["id"]


def test_the_pages_come_under_a_strict_policy(embedded_service):
    response = embedded_service.get("/console", follow_redirects=True)
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "trusted-types 'none'" in policy and "unsafe" not in policy
    assert "javascript" in embedded_service.get("/console/main.js").headers["content-type"]
    assert embedded_service.get("/console/%2e%2e/serving.py").status_code == 404


def test_advice_follows_the_keyboard_and_nothing_is_stored(page, embedded_service):
    def answer(**settings):
        return embedded_service.explain(store=False, **settings)

    stored = ok(embedded_service.get("/v1/counterfactuals"))
    visit(page, embedded_service, "explain?model=demo")
    page.get_by_label("Analyst's controls").check()
    expect(card(page, "Goal")).to_be_visible()
    expect(card(page, "Advice").get_by_role("status")).to_contain_text("Robust")
    type_applicant(page)
    usual = answer(include_reasons=True, alternatives=2)
    expect_advice(page, usual)
    expect(card(page, "Reasons for the decline").get_by_role("listitem")).to_have_count(len(usual["reasons"]))
    expect(card(page, "Alternatives")).to_contain_text(usual["alternatives"][0]["changes"][0]["text"])
    expect(card(page, "Scores behind the risk").locator("rect").first).to_be_visible()

    page.get_by_label("Risk limit τ").press("ArrowLeft")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    moved = {"tau": round(usual["settings"]["tau"] - 0.01, 2), "theta": 1.5}
    expect_advice(page, answer(**moved))
    page.get_by_label("Lock Use of card limits").press("Space")
    expect_advice(page, answer(**moved, constraints={"card_use": {"change": "none"}}))
    assert ok(embedded_service.get("/v1/counterfactuals")) == stored

    page.locator("summary").press("Enter")
    plan = page.locator("details")
    plan.get_by_label("Late payments").fill("9")
    expect(plan.get_by_role("status")).to_have_text("DeclinedBreaks a limit")
    press(page, "Back to the advice")
    expect(plan.get_by_role("status")).to_have_text("Robust")


def test_a_dragged_slider_sends_no_queue_and_shows_no_stale_answer(page, embedded_service):
    visit(page, embedded_service, "explain?model=demo&analyst=1")
    expect(card(page, "Alternatives").get_by_role("table")).to_be_visible()
    status, held = card(page, "Advice").get_by_role("status"), []
    shown = status.text_content()
    page.route(ADVICE, lambda route: held.append(route))
    for key in ["ArrowLeft"] * 5 + ["End"]:
        page.get_by_label("Risk limit τ").press(key)
    assert len(held) == 1
    with page.expect_request(ADVICE) as second:
        held[0].continue_()
    assert second.value.post_data_json["tau"] == 1 and status.text_content() == shown
    page.unroute(ADVICE)
    expect(status).to_contain_text("τ = 1")


def test_an_alternative_that_takes_the_lead_is_listed_and_the_advice_is_not(page, embedded_service):
    answer = embedded_service.explain(store=False, alternatives=2)
    first, second = answer["alternatives"]
    overtaken = answer | first | {"alternatives": [answer, second]}
    page.route(
        ADVICE,
        lambda route: route.fulfill(
            json=overtaken if route.request.post_data_json["alternatives"] else answer
        ),
    )
    visit(page, embedded_service, "explain?model=demo")
    expect(card(page, "Alternatives").get_by_role("listitem")).to_have_text(
        [change["text"] for plan in (first, second) for change in plan["changes"]]
    )


def test_a_picked_point_becomes_a_promise_on_the_typed_applicant(page, family):
    points = family.calibrate()["result"]["points"]
    point = max(points, key=lambda point: point["validity_lower_bound"])
    promise = math.floor(point["validity_lower_bound"] * 1000) / 1000
    visit(page, family.service, f"explain?model={family.id}")
    type_values(page, ROW)
    follow(page, "Promise")
    follow(page, "Calibration")
    # Points may lie on each other, so the click is sent to this very one.
    page.locator(".pickable").nth(points.index(point)).dispatch_event("click")
    expect(page.get_by_role("radio", name=f"{point['tau']:g}", exact=True)).to_be_checked()
    with page.expect_response(ADVICE) as shown:
        page.get_by_role("link", name="Try it on an applicant").click()
    expect(figure(card(page, "Advice"), "Promise")).to_have_text(f"{100 * promise:g}%")
    expected = ok(family.ask(target_validity=promise, store=False))
    assert promise > 0.5 and shown.value.json()["counterfactual"] == expected["counterfactual"]
    page.get_by_label("Promised validity").press("Home")
    expect(figure(card(page, "Advice"), "Promise")).to_have_text("50%")


def test_a_batch_an_audit_and_a_promotion(page, embedded_service):
    service, candidate = embedded_service, lender.train(5)
    model = service.register(defaults={"tau": 1})["id"]
    variant = {"name": "next", "file_id": service.upload(candidate), "weight": 0}
    ok(service.post(f"/v1/models/{model}/variants", json=variant), 201)
    visit(page, service, f"jobs?model={model}")
    history, upload = card(page, "History"), card(page, "Explain a file").get_by_label("Table of applicants")
    expect(history).to_contain_text("no jobs yet")
    for content, outcome in ((b"income\n1\n", "debt"), (lender.reference_csv(60), "Already approved")):
        upload.set_input_files({"name": "rows.csv", "mimeType": "text/csv", "buffer": content})
        press(page, "Start batch")
        expect(history.get_by_role("listitem").first).to_contain_text(outcome)
    with page.expect_download() as download:
        press(page, "Download CSV")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [int(row["row"]) for row in csv.DictReader(file)] == list(range(60))

    records = ok(service.get("/v1/counterfactuals", params={"model_id": model, "limit": 100}))["items"]
    advised = [list(record["counterfactual"].values()) for record in records if record["changes"]]
    broken = int((probabilities(candidate, advised) < lender.DEFINITION["cutoff"]).sum())
    assert 0 < broken < len(advised)
    page.get_by_label("Only advice since").fill("2999-01-31")
    page.get_by_label("Only advice that carried").check()
    press(page, "Start audit")
    only = "Only advice that was given since 31 Jan 2999 and carried a promise."
    expect(card(page, "Result")).to_contain_text(re.compile(f"{only}.*No advice passes this filter"))
    follow(page, "All jobs")
    expect(history).to_contain_text(f"0 of 0 pieces of advice{only}")
    press(page, "Start audit")
    expect(card(page, "Advice that would break").locator("tbody tr")).to_have_count(broken)
    expect(card(page, "Advice that would break").locator("td").first).to_contain_text("income")
    for least, outcome, live in (("100", "is below the 100%", "base"), ("0", "next is live", "next")):
        page.get_by_label("Least validity").fill(least)
        press(page, "Promote next")
        if live == "next":
            press(page, "Promote")
        expect(card(page, "Promotion")).to_contain_text(outcome)
        assert ok(service.get(f"/v1/models/{model}"))["live_variant"] == live


def test_every_kind_of_feature_is_sent_as_declared_and_markup_stays_text(page, embedded_service, odd_model):
    visit(page, embedded_service, f"explain?model={odd_model}")
    applicant = card(page, "Applicant")
    expect(applicant).to_contain_text("synthetic")
    applicant.get_by_role("combobox", name=MARKUP).select_option(label="2")
    applicant.get_by_role("textbox", name="bonus").fill("")
    applicant.get_by_role("combobox", name="__proto__").select_option(label="b")
    with page.expect_response(
        lambda response: "savings" in response.request.post_data_json["constraints"]
    ) as sent:
        page.get_by_label("Lock Savings").check()
    answer = sent.value.json()
    assert [answer["input"][name] for name in ("late", "bonus", "__proto__")] == [2, None, "b"]
    assert answer["settings"]["constraints"]["card_use"]["min"] == 40
    page.get_by_role("link", name="Models").click()
    expect(card(page, "Rules")).to_contain_text(f"When {MARKUP} is {MARKUP}, then burden is at most 9.")
    expect(page.locator("main img")).to_have_count(0)


def test_faults_are_named_and_the_page_recovers(page, embedded_service):
    visit(page, embedded_service, "explain?model=demo")
    advice, field = card(page, "Advice"), card(page, "Applicant").get_by_role("textbox", name="Late payments")
    for text, message in (("1,5", "Write a number"), ("1.5", "whole number"), ("", "needs a value")):
        field.fill(text)
        expect(field).to_have_accessible_description(re.compile(message))
        expect(advice.get_by_role("table")).to_have_count(0)
    page.route(ADVICE, lambda route: route.abort())
    field.fill("2")
    expect(advice.get_by_role("alert")).to_contain_text("did not answer")
    page.unroute(ADVICE)
    press(page, "Try again")
    expect(advice.get_by_role("status")).to_be_visible()
    page.goto(f"{embedded_service.url}/console/#/explain?model=absent")
    expect(page.get_by_role("heading", name="No such model")).to_be_visible()
    page.route("**/v1/models?*", lambda route: route.fulfill(json={"items": [], "next_cursor": None}))
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("heading", name="No models yet")).to_be_visible()


def test_no_view_is_wider_than_a_phone(page, embedded_service, odd_model):
    page.set_viewport_size({"width": 340, "height": 700})
    for model in ("demo", odd_model):
        for view in ("Applicants", "Models", "Edit", "Add", "Explain", "Promise", "Calibration", "Jobs"):
            page.goto(f"{embedded_service.url}/console/#/{view.lower()}?model={model}")
            expect(page.get_by_role("heading", level=1)).to_contain_text(view)
            settle(page)
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, (model, view)


def test_it_asks_for_a_key_and_keeps_to_its_scope(page, deployed_service):
    visit(page, deployed_service, "explain?model=demo")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not accept that key")
    with deployed_service.with_new_key("analyst") as analyst:
        page.keyboard.type(f"{analyst.variables['api_key']}\n")
    expect(card(page, "Advice").get_by_role("status")).to_be_visible()
    expect(card(page, "Applicant")).to_contain_text("synthetic")
    page.get_by_role("link", name="Models").click()
    expect(card(page, "Variants")).to_contain_text("shown to a manage key only")
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Applicants", "Explain", "Promise", "Models"]
    )
    # Nothing that a loan officer can reach has the analyst's letters, or a link that would be refused.
    for view in ("Promise", "Models", "Applicants", "Explain"):
        follow(page.get_by_role("navigation"), view)
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        settle(page)
        expect(page.locator("main")).not_to_contain_text(re.compile("[τθσ]|Calibration"))
    for view in ("add", "edit", "wording", "jobs", "calibration"):
        visit(page, deployed_service, f"{view}?model=demo")
        expect(page.get_by_role("heading", name="needs a manage key")).to_be_visible()
    press(page, "Forget key")
    expect(page.get_by_label("API key")).to_be_focused()
