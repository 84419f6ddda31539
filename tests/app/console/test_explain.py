"""The Explain view: what it keeps, what it forgets, and the terms in which it speaks."""

import math
import re

import pytest
from playwright.sync_api import expect

from tests.app import boosted
from tests.app.console.steps import (
    ADVICE,
    card,
    figure,
    follow,
    press,
    settle,
    type_applicant,
    type_values,
    visit,
)
from tests.app.harness import ok

LEVELS = ["no checking account with this bank", "between 200 and 1,000 for over a year"]
NUMBERS = [f"number_of_revolving_trades_{number:02}" for number in range(21)]
# Each element that cuts off its own text, or breaks a word at the end of a line.
UNREADABLE = """(elements) => elements.filter((element) => {
  const { options, textContent, clientWidth, scrollWidth } = element;
  const context = document.createElement("canvas").getContext("2d");
  context.font = getComputedStyle(element).font;
  const pieces = options ? [...options].map(({ text }) => text) : textContent.split(" ");
  const room = clientWidth - (options ? 36 : -1);
  return scrollWidth > clientWidth || pieces.some((text) => context.measureText(text).width > room);
}).map(({ textContent }) => textContent)"""


@pytest.fixture(scope="module")
def wide_card(embedded_service):
    """A scorecard of 22 features. The second level earns 100 points, and only that reaches the cutoff."""
    rows = ["feature,bin,points", "base,,500", f'account,{LEVELS[0]},0\naccount,"{LEVELS[1]}",100']
    rows += [f'{name},"(-inf, 5)",0\n{name},"[5, inf)",1' for name in NUMBERS]
    features = [{"name": "account", "kind": "category", "values": LEVELS, "label": "checking account"}]
    features += [{"name": name, "label": name.replace("_", " "), "min": 0, "max": 9} for name in NUMBERS]
    body = {"id": "wide-card", "file_id": embedded_service.upload("\n".join(rows).encode()), "cutoff": 560}
    body |= {"format": "points", "features": features, "defaults": {"tau": 1, "sigma": 0}}
    ok(embedded_service.post("/v1/models", json=body), 201)
    # A first search may have to be compiled, which on a busy machine outlasts the page's patience.
    embedded_service.explain(body["id"], {"account": LEVELS[0]} | dict.fromkeys(NUMBERS, 0), store=False)
    return body["id"]


def test_a_wide_scorecard_can_be_read_in_full_and_speaks_of_points(page, embedded_service, wide_card):
    visit(page, embedded_service, f"explain?model={wide_card}&analyst=1")
    advice = card(page, "Advice")
    expect(advice.locator("td strong")).to_have_text([LEVELS[1]])
    example = ok(embedded_service.get(f"/v1/models/{wide_card}/example"))["input"]
    now = 500 + sum(example[name] >= 5 for name in NUMBERS)
    expect(figure(advice, "Points")).to_have_text(str(now + 100))
    expect(advice.get_by_role("img")).to_have_accessible_name(
        f"Points. Now {now}. Advice {now + 100}. Needs at least 560"
    )
    expect(card(page, "Scores behind the risk").locator("rect.approved")).to_have_count(1)
    for width in (1280, 1000):
        page.set_viewport_size({"width": width, "height": 720})
        assert card(page, "Applicant").locator("select, label").evaluate_all(UNREADABLE) == []
        assert advice.locator(".scroller, td").evaluate_all(UNREADABLE) == []

    page.get_by_label("Prove that it is the cheapest").check()
    expect(advice).to_contain_text("proved that no plan is cheaper")

    follow(page, "Models")
    table = card(page, "Features").locator(".scroller")
    expect(table.locator("tbody tr")).to_have_count(22)
    assert table.evaluate("(table) => table.scrollHeight <= table.clientHeight")


def test_a_probability_of_default_must_be_at_most_the_cutoff(page, embedded_service):
    booster = boosted.train()
    model = boosted.register(embedded_service, booster, defaults={"tau": 0.45, "sigma": 0.1})["id"]
    answer = embedded_service.explain(model, boosted.APPLICANT, store=False)
    visit(page, embedded_service, f"explain?model={model}&analyst=1")
    type_values(page, boosted.APPLICANT)
    now, then = (
        math.ceil(1000 * boosted.chance_of_default(booster, row)) / 1000
        for row in (boosted.APPLICANT, answer["counterfactual"])
    )
    expect(card(page, "Advice").get_by_role("img")).to_have_accessible_name(
        f"Probability of default. Now {now:.3f}. Advice {then:.3f}. Needs at most 0.3"
    )
    settle(page)
    for chart, mark in ((card(page, "Advice"), "zone"), (card(page, "Scores behind the risk"), "bar")):
        approved, declined = (chart.locator(f".{mark}.{tone}") for tone in ("approved", "declined"))
        assert approved.last.bounding_box()["x"] < declined.first.bounding_box()["x"]


def test_a_plan_has_its_ranges_and_months(page, embedded_service):
    visit(page, embedded_service, "explain?model=demo&analyst=1")
    type_applicant(page)
    page.get_by_label("Months").fill("24")
    page.get_by_label("As soon as possible").check()
    answer, advice = embedded_service.explain(store=False, months=24, soonest=True), card(page, "Advice")
    assert 0 < answer["months"] < 24
    expect(figure(advice, "Months")).to_have_text(str(answer["months"]))
    ends = [change["range"] for change in answer["changes"]]
    expect(advice.locator("td:last-child")).to_have_text(
        [re.compile(rf"{each['min']:,.0f}\D+{each['max']:,.0f}%?$" if each else "^$") for each in ends]
    )


def test_locks_and_the_goal_outlast_back_and_a_reload(page, embedded_service):
    visit(page, embedded_service, "explain?model=demo&promise=0.5&analyst=1")
    page.get_by_label("Risk limit", exact=True).check()
    page.get_by_label("Risk limit τ").press("End")
    page.get_by_label("Most changes").fill("2")
    page.get_by_label("Lock Savings").check()
    follow(page, "Models")
    expect(card(page, "Features")).to_be_visible()
    for come_back in (page.go_back, page.reload):
        with page.expect_request(ADVICE) as sent:
            come_back()
        asked = sent.value.post_data_json
        assert (asked["tau"], asked["max_changes"], asked["constraints"]) == (
            1,
            2,
            {"savings": {"change": "none"}},
        )
        expect(page.get_by_label("Lock Savings")).to_be_checked()
        expect(card(page, "Alternatives").get_by_role("table")).to_be_visible()
        settle(page)


@pytest.mark.parametrize("button", ["Another example", "New applicant"])
def test_the_next_applicant_has_a_clean_start(page, embedded_service, button):
    visit(page, embedded_service, "explain?model=demo")
    page.get_by_label("Lock Savings").check()
    page.get_by_label("Your reference").fill("A-1")
    page.locator("summary").click()
    own = page.locator("details").get_by_label("Late payments")
    settle(page)
    own.fill("11")
    press(page, button)
    expect(page.get_by_label("Lock Savings")).not_to_be_checked()
    if button == "New applicant":
        expect(card(page, "Advice")).to_contain_text("Fill in the applicant's marked values")
        type_applicant(page)
    expect(own).to_have_value(
        card(page, "Applicant").get_by_role("textbox", name="Late payments").input_value()
    )
    expect(page.get_by_label("Your reference")).to_be_empty()
    page.reload()
    expect(page.get_by_label("Lock Savings")).not_to_be_checked()


def test_a_value_outside_its_range_is_flagged_and_the_limits_are_named(page, embedded_service):
    visit(page, embedded_service, "explain?model=demo&analyst=1")
    type_applicant(page)
    page.get_by_label("Lock Savings").check()
    page.get_by_label("Most changes").fill("1")
    late, advice = card(page, "Applicant").get_by_role("textbox", name="Late payments"), card(page, "Advice")
    late.fill("40")
    expect(late).to_have_accessible_description("Outside its range of 0 to 12.")
    expect(advice.get_by_role("row", name="Yearly income")).to_contain_text(
        "$46,000Only up, by at most 10% of its value$12,000 to $200,000"
    )
    for words in ("Locked: Savings.", "never changes: Late payments", "may make 1 change."):
        expect(advice).to_contain_text(words)
    expect(advice).not_to_contain_text(re.compile("[a-z]_[a-z]"))
    late.fill("12")
    expect(late).to_have_accessible_description("")


def test_shares_that_add_up_to_one_read_as_100_percent(page, embedded_service):
    def with_share(route):
        route.fulfill(json=route.fetch().json() | {"approved_share": sum([0.1] * 10)})

    page.route("**/v1/risk", with_share)
    visit(page, embedded_service, "explain?model=demo&analyst=1")
    expect(card(page, "Scores behind the risk").locator("strong")).to_have_text("100%")
    settle(page)


@pytest.mark.parametrize("silent", [ADVICE, "**/v1/models?*"])
def test_a_service_that_does_not_answer_brings_a_message_and_a_retry(page, embedded_service, silent):
    page.clock.install()
    page.route(silent, lambda route: None, times=1)
    with page.expect_request(silent):
        visit(page, embedded_service, "explain?model=demo")
    page.clock.fast_forward("01:00")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    press(page, "Try again")
    expect(card(page, "Advice").get_by_role("status")).to_be_visible()
