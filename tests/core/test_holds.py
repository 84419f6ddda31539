"""The holds and the warnings behind them, in cases that a service is not needed for."""

import numpy as np
import pytest

from core import Explainer, Model, Schema, Settings
from core.explanation.reference import Reference
from core.extremes import Extremes
from core.letters.holds import find_holds

CARD = b'feature,bin,points\nbase,,500\ndebt,"(-inf, 4000)",60\ndebt,"[4000, inf)",0\n'
AGE_POINTS = b'age,"(-inf, 65)",20\nage,"[65, inf)",0\n'
DEBT = {"name": "debt", "min": 0, "max": 20_000}
AGE = {"name": "age", "min": 18, "max": 90, "protected": True}
CAPS = [{"code": f"CAP{n}", "require": {"debt": {"max": 7000 + n}}} for n in range(4)]
RECORD = {
    "status": "not_found",
    "input": {"debt": 8000, "age": 30},
    "settings": {},
    **{name: [] for name in ("changes", "alternatives", "reasons", "warnings")},
}


@pytest.mark.parametrize(
    ("policy", "age", "is_protected"),
    [
        (CAPS, 70, True),
        (CAPS, 30, False),
        ([*CAPS, {"code": "AGE", "require": {"age": {"min": 21}}}], 19, True),
    ],
)
def test_failed_policy_cannot_crowd_out_a_protected_reason(policy, age, is_protected):
    model = Model(
        CARD + AGE_POINTS, Schema.from_json([DEBT, AGE], policy=policy), format="points", cutoff=550
    )
    explainer = Explainer(model, reference=Reference(model, np.tile([1000.0, 30], (30, 1))))
    answer = explainer.explain({"debt": 8000, "age": age}, Settings(tau=1, include_reasons=True))
    assert [reason.code for reason in answer.reasons] == [cap["code"] for cap in CAPS]
    assert ("protected_reason" in [warning.code for warning in answer.warnings]) == is_protected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"holds": []}, []),
        ({"holds": [], "timed_out": True}, [("search_timed_out", False)]),
        ({"holds": [], "timed_out": True, "status": "impossible"}, []),
        # A record without `holds` is of an earlier release.
        ({}, [("reasons_unchecked", True)]),
        ({"reasons": [{"code": "debt", "features": ["debt"], "impact": 60, "direction": "too_high"}]}, []),
        ({"status": "already_approved", "input": {"debt": -5000, "age": 30}}, [("value_out_of_range", True)]),
    ],
)
def test_the_holds_of_a_record(fields, expected):
    holds = find_holds(RECORD | fields, Schema.from_json([DEBT, AGE]), {})
    assert [(hold.code, hold.is_matter_of_judgment) for hold in holds] == expected


@pytest.mark.parametrize(
    ("low", "high", "ordinary", "far"),
    [
        (0, 200_000, [0, 900_000, -9, np.nan], [-5000, -1, 5e6]),
        (8000, 200_000, [0, 3000], [48, -5000]),
        (18, 90, [16, 105], [0, 1, 1980]),
        (0, 1, [1.4], [45]),
        (1, 40, [0, 70], [-3]),
        (-50, 50, [-200], [-9999]),
    ],
)
def test_which_values_are_far_out(low, high, ordinary, far):
    schema = Schema.from_json([{"name": "x", "min": low, "max": high, "special_values": [-9]}])
    found = Extremes(schema).find(np.array([*ordinary, *far], dtype=float)[:, None])
    assert found.ravel().tolist() == [False] * len(ordinary) + [True] * len(far)


@pytest.mark.parametrize(("overpaid", "is_far"), [(1, True), (10, False)])
def test_values_that_are_common_among_past_applicants_are_not_far_out(overpaid, is_far):
    past = np.array([-300.0] * overpaid + [5000.0] * 500)[:, None]
    assert Extremes(Schema.from_json([DEBT]), past).find(np.array([-200.0])).item() == is_far
