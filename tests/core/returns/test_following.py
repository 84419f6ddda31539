"""Who counts as having followed a plan, judged on a scorecard whose points can be added up by hand."""

import pytest

from core import Model, Schema
from core.errors import InputError
from core.returns.assessment import assess_return

CARD = b"""feature,bin,points
base,,500
balance,"(-inf, 5401)",20
balance,"[5401, inf)",0
use,"(-inf, 0.545)",20
use,"[0.545, inf)",0
job,"(-inf, 2.74)",0
job,"[2.74, 2.9)",20
job,"[2.9, inf)",10
inquiries,"(-inf, 1)",20
inquiries,"[1, inf)",0
late,"(-inf, 1)",0
late,"[1, inf)",-100
"""
FEATURES = [
    {
        "name": "balance",
        "meaning": "revolving_balance",
        "min": 0,
        "max": 20_000,
        "step": 100,
        "per_month": 300,
    }
    | {"nullable": True, "special_values": [-9]},
    {"name": "use", "min": 0, "max": 2, "follows": "was(use) * balance / was(balance)"},
    {"name": "job", "min": 0, "max": 40, "ages_by": 1 / 12, "change": "none"},
    {"name": "inquiries", "meaning": "inquiries", "kind": "integer", "min": 0, "max": 9, "window_months": 6},
    {"name": "late", "kind": "integer", "min": 0, "max": 9, "change": "none"},
    {"name": "school", "kind": "ordinal", "values": ["none", "college", "graduate"], "model_input": False},
    {"name": "home", "kind": "category", "values": ["rent", "own", "other"], "model_input": False},
]
OWN = {"balance": 8000, "use": 0.8, "job": 2, "inquiries": 2, "late": 0, "school": "none", "home": "rent"}
GOAL = OWN | {"balance": 5400, "use": 0.54, "job": 2.75, "inquiries": 0}
MARKS = {"use": {"follows": True}, "job": {"by_itself": True}, "inquiries": {"by_itself": True}}


def plan(goal=GOAL, months=9, **ranges):
    changes = [
        {"feature": name, "before": OWN[name], "after": goal[name], "range": ranges.get(name)}
        | MARKS.get(name, {})
        for name in goal
        if goal[name] != OWN[name]
    ]
    return {
        "counterfactual": goal,
        "changes": changes,
        "months": months,
        "ranges_proved": bool(ranges) or None,
    }


def model(cutoff=580, features=FEATURES, policy=()):
    schema = Schema.from_json(features, (), policy, "USD")
    return Model(CARD.replace(b'balance,"[5401, inf)",0', b'balance,"[5401, inf)",0\nbalance,missing,0'),
                 schema, format="points", output="points", cutoff=cutoff)  # fmt: skip


@pytest.fixture(scope="module")
def assess():
    then, harsher = model(), model(999)

    def run(changes, months_passed=9, plans=None, adviser=then, live=harsher, row=GOAL):
        first, *others = plans or [plan()]
        advice = first | {"input": OWN, "alternatives": others, "settings": {}}
        return assess_return(adviser, live, advice, row | changes, months_passed, "en")

    return run


@pytest.mark.parametrize(
    ("changes", "months_passed", "as_planned"),
    [
        ({}, 9, []),
        ({"balance": 3000, "use": 0.3}, 9, []),
        # The bureau rounds the ratio, counts whole months or whole years, or has seen more time pass.
        ({"use": 0.55}, 9, ["use"]),
        ({"job": 2.7}, 0, ["job"]),
        ({"job": 2 + 8 / 12}, 9, ["job"]),
        ({"job": 2, "use": 0.56}, 9, ["use", "job"]),
        ({"job": 3}, 12, ["job"]),
    ],
)
def test_one_who_did_what_the_words_said_is_honored(assess, changes, months_passed, as_planned):
    found = assess(changes, months_passed)
    assert (found.followed, found.score_then, found.as_planned, found.remaining) == (
        True,
        580,
        as_planned,
        [],
    )
    assert found.decision(is_committed=True) == "honored" and found.decision(is_committed=False) == "declined"


@pytest.mark.parametrize(
    ("changes", "score"), [({"late": 1}, 480), ({"late": 1, "use": 0.55}, 460), ({"use": 0.9}, 560)]
)
def test_following_does_not_excuse_what_got_worse(assess, changes, score):
    found = assess(changes)
    assert (found.followed, found.approved_then, found.score_then) == (True, False, score)
    assert found.decision(is_committed=True) == "declined"


@pytest.mark.parametrize(
    ("changes", "months_passed", "unmet", "months"),
    [
        ({"balance": 5401}, 9, ["balance"], 1),
        ({"balance": None}, 9, ["balance"], 0),
        ({"balance": -9}, 9, ["balance"], 0),
        ({"job": 2}, 0, ["job"], 9),
        ({"job": 2 + 8 / 12}, 8, ["job"], 1),
        # A new job starts the count again, and a new inquiry the window.
        ({"job": 0.25}, 9, ["job"], 30),
        ({"inquiries": 1}, 9, ["inquiries"], 6),
        (OWN, 0, ["balance", "job", "inquiries"], 9),
    ],
)
def test_what_is_left_is_of_the_same_plan(assess, changes, months_passed, unmet, months):
    found = assess(changes, months_passed)
    assert [(change.feature, change.after) for change in found.remaining] == [(n, GOAL[n]) for n in unmet]
    assert (found.followed, found.remaining_months) == (False, months)
    assert found.decision(is_committed=True) == "declined"


def test_the_rest_is_worded_from_where_the_applicant_is(assess):
    (rest,) = assess({"balance": 6700}).remaining
    assert rest.before == 6700 and "$1,300" in rest.text and "$5,400" in rest.text and "5 months" in rest.text


def test_an_early_return_counts_where_the_wait_was_not_needed(assess):
    early = {"job": 2.25}
    assert assess(early, 3, adviser=model(560)).decision(is_committed=True) == "honored"
    assert not assess(early, 3).followed
    assert not assess({"job": 0}, 3, adviser=model(560)).followed


def test_a_range_levels_and_alternatives(assess):
    ranged = [plan(balance={"min": 5000, "max": 5450})]
    assert assess({"balance": 5450}, plans=ranged).followed and assess({}, plans=ranged).within_ranges
    assert assess({"balance": 4000}, plans=ranged).within_ranges is False
    both = [plan(), plan(OWN | {"school": "college", "home": "own"}, 0)]
    other = assess({"school": "graduate", "home": "own"}, plans=both, row=OWN)
    assert (other.followed, other.plan) == (True, 1)
    assert not assess({"school": "college", "home": "other"}, plans=both, row=OWN).followed
    assert assess({"balance": 7000}, plans=both, row=OWN).plan == 0


def test_todays_policy_applies_and_a_dropped_rule_does_not(assess):
    strict = [{"code": "DEBT", "require": {"balance": {"max": 5000}}}]
    found = assess({}, live=model(999, policy=strict))
    assert (found.approved_then, found.failed_policy) == (True, ["DEBT"])
    assert found.decision(is_committed=True) == "declined"
    assert assess({}, adviser=model(policy=strict)).decision(is_committed=True) == "honored"


def test_the_features_may_have_changed(assess):
    row = {name: value for name, value in GOAL.items() if name != "home"}
    added = {"name": "pets", "min": 0, "max": 9, "model_input": False}
    live = model(999, [*FEATURES[:-1], added])
    assert assess({"pets": 1}, live=live, row=row).decision(is_committed=True) == "honored"
    with pytest.raises(InputError, match="home: The live model no longer has"):
        assess({"pets": 1}, plans=[plan(GOAL | {"home": "own"})], live=live, row=row)
    wider = model(500, [*FEATURES[:-1], FEATURES[-1] | {"values": ["rent", "own", "other", "boat"]}])
    found = assess({"home": "boat"}, live=wider)
    assert (found.followed, found.score_then, found.decision(is_committed=True)) == (True, None, "approved")
