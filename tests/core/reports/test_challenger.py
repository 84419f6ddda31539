import numpy as np
import pytest
from scipy.special import expit

from benchmarks.lenders import lightgbm
from core import Model, Schema
from core.reports.challenger import Challenger
from core.reports.outcomes import Outcome, PlanRows

FEATURES = [
    {"name": "debt", "min": 0, "max": 1},
    {"name": "cards", "min": 0, "max": 1, "nullable": True},
    {"name": "home", "kind": "category", "values": [0, 1, 2], "encoding": "value"},
]
CARD = b"""feature,bin,points
debt,"(-inf, 0.5)",40
debt,"[0.5, inf)",0
cards,"(-inf, 0.5)",10
cards,"[0.5, inf)",0
cards,missing,0
home,0,0
home,1,0
home,2,0
"""


@pytest.mark.parametrize("kind", ["logistic_regression", "boosted_trees"])
def test_the_challenger_is_of_another_kind_and_sees_the_true_fall(kind):
    # The live models reward few cards, on which the outcomes do not depend.
    random, schema = np.random.default_rng(0), Schema.from_json(FEATURES)
    points = np.column_stack([random.uniform(size=(4000, 2)), random.integers(3, size=4000)])
    points[::50, 1], is_bad = np.nan, random.random(4000) < expit(4 * points[:, 0] - 3)
    if kind == "boosted_trees":
        model = Model(CARD, schema, format="points", output="points", cutoff=45)
    else:
        trees = lightgbm(points, ~is_bad & ~((points[:, 1] > 0.5) & (random.random(4000) < 0.3)))
        model = Model(trees.save(), schema, format="lightgbm", favorable_class="1")
    steps, debts = [("debt", "decrease"), ("cards", "decrease")], np.linspace(0.7, 0.9, 20)
    rows = [
        ({"debt": d, "cards": d, "home": 1}, {"debt": d - 0.5, "cards": d - 0.5, "home": 1}) for d in debts
    ]
    outcomes = [Outcome(1, [], "robust", 1, plan=PlanRows(*pair, steps)) for pair in rows]
    found = Challenger(model, points, is_bad, lambda: None).judge(outcomes, "bad")
    truth = (expit(4 * debts - 3) - expit(4 * debts - 5)).mean()
    assert found.kind == kind and found.challenger_fall == pytest.approx(truth, abs=0.05)
    assert {step.feature: step.confirmed for step in found.steps} == {"debt": True, "cards": False}
    assert all(step.model_fall > 0.03 for step in found.steps)
