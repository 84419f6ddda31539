"""From a model's file to a promise, a letter and a report, and the revisions after that."""

import re

from playwright.sync_api import expect

from app.demo import lender
from tests.app import boosted
from tests.app.console.steps import (
    MARKUP,
    card,
    choose_file,
    figure,
    follow,
    framed,
    press,
    type_values,
    visit,
)
from tests.app.harness import ok


def open_feature(page, label):
    line = card(page, "Features").locator("details", has_text=label)
    line.locator("summary").click()
    return card(page, "Features").locator("details[open]").last


def test_an_analyst_goes_from_a_file_to_a_letter_with_a_promise(page, embedded_service):
    service, booster = embedded_service, boosted.train()
    loans = b"\n".join(boosted.table(defaulted=boosted.DEFAULTED).splitlines()[:201])
    visit(page, service, "models")
    follow(page, "Add a model")
    choose_file(page.get_by_label("Model file"), "spring loans.txt", booster.model_to_string().encode())
    choose_file(page.get_by_label("Table of past"), "loans.csv", loans)
    page.get_by_label("Outcome column").select_option(label="defaulted")
    page.get_by_label("Class").fill("1")
    page.get_by_label("Cutoff").fill("30")
    press(page, "Draft the features")
    expect(page.get_by_role("alert")).to_have_text("Cutoff: Must lie strictly between 0 and 1.")
    page.get_by_label("Cutoff").fill("0.3")
    press(page, "Draft the features")

    expect(card(page, "Levers of sample advice").get_by_role("listitem").first).to_contain_text(
        "debtLower it"
    )
    debt = open_feature(page, "Debt")
    debt.get_by_label("Largest change, %").fill("")
    debt.get_by_label("Label", exact=True).fill(f"debt {MARKUP}")
    page.get_by_label("Reviewed: Income").check()
    press(page, "Register the model")
    expect(card(page, "spring-loans")).to_contain_text("2 features not reviewed")
    model = ok(service.get("/v1/models/spring-loans"))
    assert (model["format"], model["approved_when"], model["cutoff"]) == ("lightgbm", "at_most", 0.3)
    assert [feature["reviewed"] for feature in model["features"]] == [True, False, False]
    assert "max_change_share" not in model["features"][1]

    follow(page, "Explain")
    type_values(page, boosted.APPLICANT)
    expect(card(page, "Letter")).to_contain_text("nobody has reviewed")
    follow(page, "Review the features")
    press(page, "Mark all as reviewed")
    press(page, "Save as revision 2")
    follow(page, "Get a promise")

    # Fewer refits than usual keep the test short.
    page.route(
        "**/v1/refits",
        lambda route: route.continue_(post_data=route.request.post_data_json | {"variants": 6}),
    )
    page.get_by_label("Use the model's own table").check()
    page.get_by_label("Promise, %").fill("70")
    good, promise = page.get_by_label("Value of a good loan"), card(page, "This model's promise")
    expect(good).to_have_value("0")
    good.fill("fine")
    press(page, "Get the promise")
    expect(card(page, "Get a promise")).to_contain_text("failed. Value of a good loan: ")
    page.get_by_label("Use the model's own table").check()
    page.get_by_label("Promise, %").fill("70")
    expect(good).to_have_value("0")
    press(page, "Get the promise")
    expect(card(page, "Getting a promise")).to_contain_text(re.compile(r"\d%"))
    expect(promise).to_contain_text("On average, at least 70% of retrained models approve the advice.")
    expect(promise).to_contain_text("6 refits on your past loans")

    follow(page, "Explain")
    expect(figure(card(page, "Advice"), "Promise")).to_have_text("70%")
    page.get_by_label("Your reference").fill(MARKUP)
    press(page, "Store the advice and open its letter")
    expect(framed(page)).to_contain_text(f"Reference: {MARKUP}")
    (record,) = ok(service.get("/v1/counterfactuals", params={"model_id": "spring-loans"}))["items"]
    assert record["input"] == boosted.APPLICANT and record["promise"]["validity"] == 0.7
    assert boosted.chance_of_default(booster, record["counterfactual"]) <= 0.3
    expect(framed(page)).to_contain_text(record["changes"][-1]["text"])
    page.evaluate("() => { frames[0].print = () => (document.title = 'printed'); }")
    press(page, "Print")
    expect(page).to_have_title("printed")
    page.get_by_label("Language").select_option(label="German")
    expect(page.frame_locator("iframe").locator("html")).to_have_attribute("lang", "de")

    follow(page, "Promise")
    press(page, "Switch the promise off")
    press(page, "Switch it off")
    expect(promise).to_contain_text("carries no promise")
    answer = service.explain("spring-loans", boosted.APPLICANT, store=False)
    assert (answer["promise"], answer["settings"]["tau"]) == (None, record["settings"]["tau"])


def test_limits_labels_and_policy_are_edited_as_a_revision(page, embedded_service):
    service, levels = embedded_service, ["own", MARKUP]
    home = {"name": "__proto__", "label": "home", "kind": "category", "values": levels, "model_input": False}
    before = service.register(features=[*lender.FEATURES, home], defaults={"tau": 1, "months": 6})
    path = f"/v1/models/{before['id']}"
    visit(page, service, f"edit?model={before['id']}")
    press(page, "Try 20 applicants")
    expect(card(page, "Levers of sample advice")).to_contain_text("Total debtLower it")
    income = open_feature(page, "Yearly income")
    income.get_by_label("Highest").fill("5")
    income.get_by_label("Largest change, %").fill("7")
    income.get_by_label("Label in Spanish").fill("ingresos")
    income.get_by_label("Codes that advice leaves alone").fill("-9, 98")
    press(page, "Add a policy rule")
    page.get_by_label("Code", exact=True).fill("HOME")
    page.get_by_label("Requires: add").select_option(label="Total debt")
    card(page, "Policy").get_by_label("Highest").fill("9000")
    page.get_by_label("Applies only when: add").select_option(label="Home")
    card(page, "Policy").get_by_label(MARKUP).check()
    page.get_by_label("Months", exact=True).fill("")
    press(page, "Save as revision 2")
    expect(page.get_by_role("alert")).to_have_text("Yearly income, Lowest: It is above the highest.")

    # The edits outlast a look at another view, and defaults that were changed meanwhile stay.
    ok(service.patch(path, json={"defaults": {"theta": 3}}))
    follow(page, "Back to the model")
    follow(page, "Edit")
    open_feature(page, "Yearly income").get_by_label("Highest").fill("150000")
    press(page, "Save as revision 2")
    expect(card(page, "Policy")).to_contain_text(
        f"When home is {MARKUP}, approval requires that total debt is at most 9,000."
    )
    expect(card(page, "Revisions")).to_contain_text("Policy, Yearly income")
    after = ok(service.get(path))
    edits = {"max": 150_000, "max_change_share": 0.07, "special_values": [-9, 98]}
    edits["translations"] = {"es": {"label": "ingresos"}}
    assert after["features"] == [before["features"][0] | edits, *before["features"][1:]]
    assert after["policy"] == [
        {"code": "HOME", "require": {"debt": {"max": 9000}}, "when": {"__proto__": {"values": [MARKUP]}}}
    ]
    assert after["defaults"] == {"tau": 1, "theta": 3}


def test_an_edit_of_an_overtaken_revision_is_not_saved(page, embedded_service):
    model = embedded_service.register()["id"]
    visit(page, embedded_service, f"edit?model={model}")
    page.get_by_label("Cutoff").fill("0.6")
    ok(embedded_service.put(f"/v1/models/{model}", json=lender.DEFINITION | {"cutoff": 0.8}))
    press(page, "Save as revision 2")
    expect(page.get_by_role("alert")).to_contain_text(
        "Nothing was saved. While you were editing revision 1, revision 2 was saved, with changes to Cutoff."
    )
    assert ok(embedded_service.get(f"/v1/models/{model}"))["cutoff"] == 0.8
    press(page, "Discard my edits")
    expect(page.get_by_label("Cutoff")).to_have_value("0.8")


def test_the_warnings_of_a_model_and_of_a_candidate_are_shown(page, embedded_service):
    service = embedded_service
    table = service.upload(boosted.table())
    model = boosted.register(
        service, boosted.train(), cutoff=1e-6, reference_file_id=table, defaults={"tau": 1}
    )
    visit(page, service, f"models?model={model['id']}")
    expect(card(page, model["id"])).to_contain_text("approves no row")
    page.get_by_text("Add a candidate").click()
    choose_file(page.get_by_label("Retrained file"), "next.txt", boosted.train(1).model_to_string().encode())
    page.get_by_label("Name").fill("next")
    press(page, "Add the candidate")
    expect(card(page, "Variants").get_by_role("row", name="next")).to_contain_text(
        re.compile("approves no row.*Candidate")
    )
