"""From a model's file to a promise, a letter and a report, and the revisions after that."""

import re
from dataclasses import asdict

import lightgbm
import numpy as np
import pytest
from playwright.sync_api import expect

from app.demo import lender
from core.calibration.backtest import Replay
from core.drafting.offers import WHICH_RATE
from tests.app import boosted
from tests.app.console.steps import (
    MARKUP,
    card,
    choose_file,
    figure,
    follow,
    framed,
    press,
    settle,
    type_values,
    visit,
)
from tests.app.harness import ok

REPLAY = asdict(Replay("2024-03-01", "2025-03-01", 900, 0.7, 0.3, 80, 0.75, 0.6999, 0.5))


def open_feature(page, label):
    line = card(page, "Features").locator(".review", has=page.locator("summary strong", has_text=label))
    line.locator("summary").first.click()
    return card(page, "Features").locator(".review > details[open]").last


def past_loans(booster):
    """200 loans with their outcomes in words, the booster's scores, and two other columns."""
    lines = ["income,debt,late,status,pd,branch"]
    for number, (point, is_bad) in enumerate(zip(boosted.POINTS[:200], boosted.DEFAULTED, strict=False)):
        score = booster.predict(point[None])[0]
        lines.append(",".join(map(str, [*point, ("good", "bad")[is_bad], score, number % 2])))
    return "\n".join(lines).encode()


def test_an_analyst_goes_from_a_file_to_a_letter_with_a_promise(page, embedded_service):
    service, booster = embedded_service, boosted.train()
    visit(page, service, "models")
    follow(page, "Add a model")
    choose_file(page.get_by_label("Model file"), "spring loans.txt", booster.model_to_string().encode())
    choose_file(page.get_by_label("Table of past"), "loans.csv", past_loans(booster))
    choose_file(page.get_by_label("Data dictionary"), "words.csv", b"name,description\nincome,Monthly income")
    page.get_by_label("Currency").select_option(label="EUR")
    page.get_by_label("Outcome column").select_option(label="status")
    expect(page.get_by_label("Value of a good loan").locator(":checked")).to_have_text("good")
    page.get_by_label("Class").fill("1")
    page.get_by_label("Column with your own scores").select_option(label="branch")
    for score, cutoff, fault in (
        ("The probability of default", "30", "Cutoff: Must lie strictly between 0 and 1."),
        ("Points", "30", "The model gives: "),
        ("The probability of default", "0.3", "Column with your own scores: "),
    ):
        page.get_by_label("The model gives").select_option(label=score)
        page.get_by_label("Cutoff").fill(cutoff)
        press(page, "Draft the features")
        expect(page.get_by_role("alert")).to_contain_text(fault)
    page.get_by_label("Column with your own scores").select_option(label="None")
    press(page, "Draft the features")

    # A stated meaning brings its limits and its words, and the other edits outlast a new draft.
    expect(card(page, "Features")).to_contain_text(re.compile(r"Income per month income.*€100"))
    open_feature(page, "debt").get_by_label("Meaning").select_option(
        label="What you owe on your credit cards"
    )
    page.get_by_label("Reviewed: Income").check()
    press(page, "Write them with my edits")
    expect(card(page, "Sample letters").locator("blockquote")).to_contain_text(re.compile("€.*credit card"))
    expect(card(page, "Levers of sample advice")).to_contain_text("credit cardsLower it")
    open_feature(page, "you owe").get_by_label("Label", exact=True).fill(f"debt {MARKUP}")
    press(page, "Discard the draft")
    press(page, "Cancel")
    follow(page, "Back to the files")
    page.get_by_label("Column with your own scores").select_option(label="pd")
    press(page, "Draft the features")
    page.get_by_label("Months", exact=True).fill("")
    page.get_by_label("As soon as possible").uncheck()
    page.get_by_label("Monthly budget").fill("")
    press(page, "Register the model")
    expect(card(page, "spring-loans")).to_contain_text("2 features not reviewed")
    model = ok(service.get("/v1/models/spring-loans"))
    assert (model["format"], model["approved_when"], model["cutoff"]) == ("lightgbm", "at_most", 0.3)
    assert [feature["reviewed"] for feature in model["features"]] == [True, False, False]
    debt = model["features"][1]
    assert (debt["meaning"], debt["change"], debt["label"]) == (
        "revolving_balance",
        "decrease",
        f"debt {MARKUP}",
    )
    assert (model["currency"], model["parity"]["rows"]) == ("EUR", 200)

    follow(page, "Explain")
    type_values(page, boosted.APPLICANT)
    expect(card(page, "Letter")).to_contain_text("nobody has reviewed")
    follow(page, "Review the features")
    press(page, "Mark all as reviewed")
    press(page, "Save as revision 2")
    follow(page, "Get a promise")

    # Fewer refits than usual keep the test short. The first attempt has a column of dates that is none.
    page.route(
        "**/v1/refits",
        lambda route: route.continue_(post_data=route.request.post_data_json | {"variants": 6}),
    )
    page.get_by_label("Use the model's own table").check()
    page.get_by_label("Promise, %").fill("70")
    good, promise = page.get_by_label("Value of a good loan"), card(page, "This model's promise")
    expect(good.locator("option")).to_have_text(["Choose…", "bad", "good"])
    page.get_by_label("each loan's date").select_option(label="status")
    page.get_by_text("Make it hold in every group").click()
    page.get_by_label("branch", exact=True).check()
    press(page, "Get the promise")
    expect(card(page, "Get a promise")).to_contain_text("Column with each loan's date: ")
    expect(page.get_by_label("Promise, %")).to_have_value("70")
    expect(good.locator(":checked")).to_have_text("good")
    page.get_by_label("each loan's date").select_option(label="None")
    press(page, "Get the promise")
    expect(promise).to_contain_text("On average, at least 70% of retrained models approve the advice.")
    expect(promise).to_contain_text("6 refits on your past loans")
    expect(card(page, "By group").locator("td:first-child")).to_have_text(["branch: 0", "branch: 1"])

    def with_backtest(route):
        jobs = route.fetch().json()
        jobs["items"][0]["result"]["backtest"] = [REPLAY]
        route.fulfill(json=jobs)

    page.route("**/v1/jobs?*kind=refit*", with_backtest, times=1)
    follow(page, "Calibration")
    follow(page, "Promise")
    expect(card(page, "Backtest").locator("td")).to_have_text(
        ["1 Mar 2024", "1 Mar 2025", "80", "75%", "70%", "69.9%", "50%"]
    )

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
    press(page, "Write them with my edits")
    expect(card(page, "Levers of sample advice")).to_contain_text("Total debtLower it")
    income = open_feature(page, "Yearly income")
    press(page, "Save as revision 2")
    expect(page.get_by_role("alert")).to_contain_text("Nothing has changed")
    income.get_by_label("Highest").fill("190000")
    income.get_by_label("Highest").press("Enter")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as warning:
        page.evaluate("setTimeout(() => location.reload())")
    assert warning.value.type == "beforeunload" and ok(service.get(path))["revision"] == 1

    # A new tier is offered at once, and stays the aim when it is renamed.
    press(page, "Add a tier")
    tier = page.get_by_role("group", name="Tier 1")
    tier.get_by_label("Name").fill("gold")
    tier.get_by_label("Cutoff").fill("0.9")
    card(page, "Plans").get_by_label("Tier").select_option(label="gold")
    tier.get_by_label("Name").fill("prime")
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
    follow(page, "Revision 2")
    for row in (
        "Yearly income, Highest 200,000 150,000",
        "Yearly income, Largest change, % of own value – 7%",
        "Defaults, Months 6 –",
        "Defaults, Tier – prime",
    ):
        expect(card(page, "Changes").get_by_role("row", name=row)).to_be_visible()
    expect(card(page, "Changes")).not_to_contain_text("Theta")
    follow(page, "Older")
    expect(card(page, "Features")).to_contain_text("12,000 to 200,000")
    after = ok(service.get(path))
    edits = {"max": 150_000, "max_change_share": 0.07, "special_values": [-9, 98]}
    edits["translations"] = {"es": {"label": "ingresos"}}
    assert after["features"] == [before["features"][0] | edits, *before["features"][1:]]
    assert after["policy"] == [
        {"code": "HOME", "require": {"debt": {"max": 9000}}, "when": {"__proto__": {"values": [MARKUP]}}}
    ]
    assert after["defaults"] == {"tau": 1, "theta": 3, "tier": "prime"}

    # The next revision leaves the defaults alone, and does not inherit the last one's changes.
    ok(service.put(path, json=lender.DEFINITION | {name: after[name] for name in ("features", "tiers")}))
    changed = {"revision": 2, "before": {"months": 6}, "after": {"tier": "prime"}}
    assert ok(service.get(f"{path}/revisions"))["changed_defaults"] == [changed]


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
    press(page, "Discard")
    expect(page.get_by_label("Cutoff")).to_have_value("0.8")


def test_a_model_and_a_candidate_show_their_warnings_and_can_be_removed(page, embedded_service):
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
    page.get_by_label("Format").select_option(label="XGBoost")
    press(page, "Add the candidate")
    expect(page.get_by_role("alert")).to_contain_text("Choose LightGBM under “Format”")
    page.get_by_label("Format").select_option(label="LightGBM")
    choose_file(page.get_by_label("Table with your own"), "scores.csv", past_loans(boosted.train(1)))
    page.get_by_label("Column with your own scores").select_option(label="branch")
    press(page, "Add the candidate")
    expect(page.get_by_role("alert")).to_contain_text("scores differ from this column")
    page.get_by_label("Column with your own scores").select_option(label="pd")
    press(page, "Add the candidate")
    expect(card(page, "Variants").get_by_role("row", name="next")).to_contain_text(
        re.compile("approves no row.*Candidate")
    )
    path = f"/v1/models/{model['id']}"
    for name, kind, gone in (("next", "variant", f"{path}/variants/next"), (model["id"], "model", path)):
        press(page, f"Remove {name}")
        press(page, f"Remove the {kind}")
        expect(page.get_by_text(f"Removed {name}.")).to_be_visible()
        assert service.get(gone).status_code == 404


def test_the_first_step_asks_for_what_a_file_leaves_out(page, embedded_service):
    homes = np.arange(len(boosted.POINTS)) % 3
    loans = lightgbm.Dataset(
        np.column_stack([boosted.POINTS[:, 1], homes]),
        boosted.DEFAULTED & (homes != 1),
        feature_name=["debt", "home"],
    )
    booster = lightgbm.train({"objective": "binary", "num_leaves": 4, "verbose": -1}, loans, 10)
    rows = [
        f"{debt},{('rent', 'own', 'other')[home]}"
        for debt, home in zip(boosted.POINTS[:90, 1], homes, strict=False)
    ]
    visit(page, embedded_service, "add")
    choose_file(page.get_by_label("Model file"), "housing.txt", booster.model_to_string().encode())
    choose_file(page.get_by_label("Table of past"), "loans.csv", "\n".join(["debt,home", *rows]).encode())
    page.get_by_label("Class").fill("1")
    page.get_by_label("Cutoff").fill("0.3")
    press(page, "Draft the features")
    page.get_by_label("Codes of home").fill("rent, own, other")
    press(page, "Draft the features")
    press(page, "Register the model")
    expect(card(page, "housing")).to_be_visible()
    answer = embedded_service.explain("housing", {"debt": 90, "home": "own"}, store=False)
    assert answer["input_score"] == pytest.approx(booster.predict(np.array([[90, 1]]))[0], abs=1e-6)


def test_a_rate_is_not_asked_for_as_a_share_since_its_field_takes_percent(page, embedded_service):
    visit(page, embedded_service, "add")
    settle(page)
    words = page.evaluate("async (text) => (await import('./words.js')).plain(text)", WHICH_RATE)
    assert "0.12" in WHICH_RATE and "0.12" not in words and "`" not in words
