"""Calibrations, default promises, audits and promotions, on a linear model whose retrains shift it."""

import re

from playwright.sync_api import expect

from model_store.formats import PromiseWatch
from model_store.models import change_model
from tests.app.console.steps import card, choose_file, figure, follow, press, visit
from tests.app.databases import database_of
from tests.app.harness import ok
from tests.app.retraining.family import applicants_csv, shifted


def set_defaults(family, **defaults):
    ok(family.service.patch(f"/v1/models/{family.id}", json={"defaults": defaults}))


def defaults_of(family):
    return ok(family.service.get(f"/v1/models/{family.id}"))["defaults"]


def test_a_default_is_named_truly_gives_its_promise_and_can_be_undone(page, family):
    earlier = defaults_of(family)
    limited = family.calibrate(constraints={"x1": {"change": "none"}}, source="variants")
    other = family.calibrate(theta=2)
    visit(page, family.service, f"calibration?model={family.id}&id={limited['id']}")
    picked = card(page, "The picked point")
    promised = figure(picked, "Promise").text_content()
    press(page, "Make it the default")
    press(page, "Change the defaults")
    expect(picked).to_contain_text(f"default promise of {promised} rests on this point")
    promise = ok(family.ask(store=False))["promise"]
    assert (promise["calibration_id"], f"{100 * promise['validity']:g}%") == (limited["id"], promised)

    # The other calibration reaches the same validity, and is not the default.
    visit(page, family.service, f"calibration?model={family.id}&id={other['id']}")
    expect(figure(picked, "Promise")).to_have_text(promised)
    expect(picked.get_by_role("button", name="Make it the default")).to_be_visible()
    expect(picked).not_to_contain_text("rests on")
    press(page, "Undo the change")
    expect(page.get_by_text("The earlier defaults are back.")).to_be_visible()
    assert defaults_of(family) == earlier


def test_a_promotion_says_first_what_becomes_of_the_promise(page, family):
    header, *rows = applicants_csv(12).decode().splitlines()
    table = "\n".join([f"{header},branch", *(f"{row},north" for row in rows)]).encode()
    family.run("calibrations", file_id=family.service.upload(table), groups=["branch"], locks=["x1"])
    ok(family.ask())
    set_defaults(family, target_validity=0.5)
    audit = f"audit?model={family.id}&id={family.run('audits', variant='next')['id']}"
    for keep_promise, outcome in ((True, "calibrates again by itself"), (None, "are then refused")):
        set_defaults(family, keep_promise=keep_promise)
        visit(page, family.service, audit)
        press(page, "Promote next")
        expect(page.get_by_role("dialog")).to_contain_text("The promise of 50% was not measured for next")
        expect(page.get_by_role("dialog")).to_contain_text(outcome)
        press(page, "Cancel")

    follow(page, "Calibrate it first")
    choose_file(card(page, "Calibrate").get_by_label("Table of applicants"), "past.csv", table)
    # The new calibration covers the groups and the locks that the present promise does.
    expect(card(page, "Calibrate").get_by_label("branch")).to_be_checked()
    with page.expect_request("**/v1/calibrations") as sent:
        press(page, "Start calibration")
    assert (sent.value.post_data_json["groups"], sent.value.post_data_json["locks"]) == (
        ["branch"],
        ["x0", "x1"],
    )
    follow(card(page, "History").get_by_role("listitem").filter(has_text="past.csv"), "See the curve")
    expect(card(page, "Cost against validity").locator(".badge")).to_have_text("For next")
    expect(page.get_by_text("takes effect when that is promoted")).to_be_visible()

    visit(page, family.service, audit)
    press(page, "Promote next")
    expect(page.get_by_role("dialog")).to_contain_text("promise of 50% carries on")
    press(page, "Promote")
    expect(card(page, "Promotion")).to_contain_text("next is live")
    assert ok(family.ask())["promise"]["validity"] == 0.5

    with database_of(family.service) as database:
        database.transact(change_model, family.id, promise_watch=PromiseWatch("", "Too few were approved."))
    follow(page, "Promise")
    promise = card(page, "This model's promise")
    expect(promise).to_contain_text("is stopped")
    expect(promise).not_to_contain_text(re.compile("τ|trex|On average"))
    press(page, "Resume the promise")
    press(page, "Resume it")
    expect(promise).to_contain_text("On average, at least 50%")
    assert ok(family.ask())["promise"]["validity"] == 0.5


def test_an_audit_is_outdated_by_newer_advice_and_by_another_file(page, family):
    service, result = family.service, card(page, "Result")
    ok(family.ask())
    visit(page, service, f"audit?model={family.id}&id={family.run('audits', variant='next')['id']}")
    expect(result).to_contain_text("approves all the advice")
    ok(family.ask())
    press(page, "Promote next")
    expect(page.get_by_role("dialog")).to_contain_text("1 piece of advice was stored after the audit")
    page.reload()
    expect(result.locator(".badge")).to_have_text("Outdated")
    expect(result).not_to_contain_text("approves all the advice")
    press(page, "Audit all advice again")
    expect(figure(result, "Checked")).to_have_text("2")
    expect(result.locator(".badge")).to_have_count(0)

    ok(service.delete(f"{family.variants}/next"), 204)
    ok(family.add("next", shifted(-3), weight=0), 201)
    press(page, "Promote next")
    expect(result.locator(".badge")).to_have_text("Outdated")
    expect(card(page, "Promotion")).to_contain_text("cannot support a promotion")
    expect(page.get_by_role("button", name="Promote next")).to_have_count(0)
