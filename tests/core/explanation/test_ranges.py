"""Ranges and tolerance, against closed forms and against brute force with onnxruntime."""

from functools import cache

import numpy as np
import pytest

from core import Explainer, Model, Schema, Settings
from tests.core import exporters
from tests.core.networks import declined, dense, network_model
from tests.core.oracle import assert_ranges_hold, ranges

DEBT = {"name": "debt", "min": 0, "max": 50_000, "change": "decrease", "step": 100}
INCOME = {"name": "income", "min": 0, "max": 100_000, "change": "increase", "step": 100}
# From 30,000, the income earns enough points on a ledge from 40,000 to 40,500, and again from 50,000.
LEDGE = b"""feature,bin,points
income,"(-inf, 40000)",0
income,"[40000, 40500)",100
income,"[40500, 50000)",0
income,"[50000, 80000)",100
income,"[80000, inf)",0
"""


def explain(model, row, **settings):
    return Explainer(model).explain(row, Settings.from_json({"tau": 1, "timeout_ms": None, **settings}))


def linear(features, weights, bias, **lists):
    return Model(dense([(np.array(weights)[:, None], [bias])]), Schema.from_json(features, **lists), "1")


def test_a_plan_on_a_ledge_is_passed_over_for_one_with_room():
    model, row = Model(LEDGE, Schema.from_json([INCOME]), cutoff=100, format="points"), {"income": 30_000}
    without = explain(model, row)
    assert (ranges(without), without.ranges_proved) == ({}, None)
    assert ranges(explain(model, row, tolerance=0)) == {"income": (40_000, 40_400)}
    assert ranges(explain(model, row, tolerance=0.04)) == {"income": (40_000, 40_400)}
    roomy = explain(model, row, tolerance=0.1)
    assert (ranges(roomy), roomy.ranges_proved) == ({"income": (50_000, 79_900)}, True)


def test_the_ranges_of_a_linear_model_are_proved_up_to_the_limits():
    model = linear([{**INCOME, "max_change": 5000}, DEBT], [1e-3, -1e-3], -30.05)
    answer = explain(
        model, {"income": 40_000, "debt": 30_000}, tolerance=0.1, constraints={"debt": {"weight": 9}}
    )
    assert ranges(answer) == {"income": (45_000, 100_000), "debt": (0, 14_900)}
    assert answer.ranges_proved
    assert [change.text for change in answer.changes] == [
        "Raise income from 40,000 to at least 45,000.",
        "Lower debt from 30,000 to at most 14,900.",
    ]


def test_a_range_stops_short_of_a_special_value_in_any_column():
    model = linear([DEBT | {"change": "none"}, INCOME | {"special_values": [99_000]}], [0, 1e-3], -44.95)
    answer = explain(model, {"debt": 0, "income": 40_000}, tolerance=0)
    assert ranges(answer) == {"income": (45_000, 98_900)}


@cache
def model_of(name):
    if name == "relu":
        return network_model([*exporters.NUMBERS, *exporters.LEVELS])
    return exporters.BUILDERS[name]().model(cutoff=0.6)


@pytest.mark.parametrize(
    "name",
    [
        "xgboost",
        "lightgbm",
        "forest_pipeline",
        "boosting_binned",
        "scorecard",
        "calibrated_forests",
        "logistic",
        "relu",
    ],
)
@pytest.mark.parametrize("tolerance", [0, 0.3])
def test_nothing_in_the_ranges_is_declined(name, tolerance):
    model = model_of(name)
    settings = Settings(tau=1, tolerance=tolerance, timeout_ms=None)
    answers = Explainer(model).explain_batch(declined(model, 4), settings)
    assert any(ranges(answer) for answer in answers)
    for answer in answers:
        if answer.changes:
            assert answer.ranges_proved
            assert_ranges_hold(model, answer, tolerance)


def test_under_a_promise_a_range_ends_where_a_retrain_would_start_to_decline():
    schema, row = Schema.from_json([INCOME]), {"income": 30_000}
    live, retrain = (
        Model(card, schema, cutoff=100, format="points")
        for card in (LEDGE, LEDGE.replace(b"80000", b"60000"))
    )
    explainer = Explainer(live, [(live, 1), (retrain, 1)])
    settings = Settings(source="variants", tau=0.6, tolerance=0.1, timeout_ms=None)
    [free], [promised] = (explainer.explain_batch([row], settings, keep_first=keep) for keep in (False, True))
    assert ranges(free) == {"income": (50_000, 79_900)}
    least, most = ranges(promised)["income"]
    assert least == 50_000 and 52_000 < most < 60_000
