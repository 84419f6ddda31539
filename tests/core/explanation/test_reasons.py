"""Exact reasons, against the definition of Shapley values: every coalition, scored by onnxruntime."""

from itertools import product
from math import comb

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from scipy.special import logit

from core import Model, Schema, Settings
from core.calibration.validation import CrossValidation
from core.explainer import Explainer
from core.explanation.reasons import Reasons
from core.explanation.reference import Reference
from tests.core import exporters, networks


def exported(case, codes=None):
    features = [{**each, "reason_code": (codes or {}).get(each["name"])} for each in case.features]
    return case.model(features=features), case.points()


def scattered_levels():
    """LightGBM with splits on scattered sets of 40 levels, and with missing values."""
    random = np.random.default_rng(0)
    points = np.column_stack([random.integers(40, size=1500), random.normal(size=(1500, 2))])
    merit = random.normal(size=40)[points[:, 0].astype(int)] * (1 + points[:, 1]) + points[:, 2]
    points[random.random(1500) < 0.2, 1] = np.nan
    trees = LGBMClassifier(n_estimators=8, num_leaves=12, min_data_per_group=5, n_jobs=1, verbose=-1)
    trees.fit(points, (merit > 0) * 1, categorical_feature=[0])
    level = {"name": "level", "kind": "category", "values": list(range(40)), "encoding": "index"}
    numbers = [{"name": name, "min": -4, "max": 4, "nullable": True} for name in "ab"]
    content = trees.booster_.model_to_string().encode()
    return Model(content, Schema.from_json([level, *numbers]), "1", format="lightgbm"), points


CASES = {
    "xgboost": lambda: exported(exporters.xgboost()),
    "groups": lambda: exported(exporters.lightgbm(), {"income": "R1", "late": "R1"}),
    "scattered_levels": scattered_levels,
    "forest": lambda: exported(exporters.sklearn_matrix("forest")),
    "linear": lambda: exported(exporters.sklearn_pipeline("logistic"), {"age": "R1", "housing": "R1"}),
}


def losses_by_definition(value, point, peers, group_of):
    """Return what each group loses against each peer, as `[groups, peers]`."""
    count = group_of.max() + 1
    losses = np.zeros((count, len(peers)))
    for coalition in map(np.array, product([False, True], repeat=count)):
        worth, size = value(np.where(coalition[group_of], point, peers)), coalition.sum()
        for group, is_member in enumerate(coalition):
            losses[group] += (-worth if is_member else worth) / (count * comb(count - 1, size - is_member))
    return losses


@pytest.mark.parametrize("name", CASES)
def test_pulls_are_the_shapley_values_against_the_barely_approved(name):
    model, points = CASES[name]()
    codes = [feature.reason_code or feature.name for feature in model.schema.features]
    group_of = np.array([list(dict.fromkeys(codes)).index(code) for code in codes])
    columns = [codes.index(code) for code in dict.fromkeys(codes)]
    ranked = points[np.argsort(model.predict(points))]
    # A tenth of those given are the peers, and 70 fill more than one word of bits.
    peers = ranked[len(ranked) // 2 :][:70]
    reasons = Reasons(model, np.tile(peers, (10, 1)))

    def value(rows):
        return model.probability(rows) if name == "forest" else logit(model.probability(rows))

    declined = ranked[len(ranked) // 4 : len(ranked) // 2]
    for point in [*declined[::50], *declined[np.isnan(declined).any(1)][:2]]:
        pulls, excesses, _ = reasons.pulls(point, columns, affordable=lambda *_: pytest.fail("Sampled."))
        losses = losses_by_definition(value, point, peers, group_of)
        assert pulls == pytest.approx(losses.mean(1), abs=1e-4)
        sides = np.nan_to_num(np.sign(point - peers))[:, columns].T
        assert excesses == pytest.approx((losses * sides).sum(1), abs=1e-2)
        strongest = [group for group in np.argsort(-losses.mean(1))[:4] if losses[group].mean() > 1e-3]
        assert [each.code for each in reasons.of(point)][: len(strongest)] == [
            codes[columns[group]] for group in strongest
        ]


def test_a_calibration_heeds_the_reasons_that_a_request_does():
    # The log-odds are 1 − |x| + y / 2. At x = 2 the reason is that x is too high, though x may only rise.
    features = [
        {"name": "x", "min": -9, "max": 9, "step": 0.5, "min_change": 0.5, "change": "increase"},
        {"name": "y", "min": -9, "max": 9, "step": 0.5, "weight": 10},
    ]
    # Far beyond, from x = 3 on, the score recovers.
    hidden = ([[1, -1, 1, 0], [0, 0, 0, 1]], [0, 0, -3, 9])
    live, retrain = (
        Model(networks.dense([hidden, ([[-1], [-1], [5], [0.5]], [bias])]), Schema.from_json(features), "1")
        for bias in (-3.5, -3.4)
    )
    reference = Reference(live, np.column_stack([np.linspace(-0.9, 0.9, 40), np.zeros(40)]))
    row, settings = {"x": 2, "y": 0}, Settings(source="uniform", spread=1e-6, tau=0.49, timeout_ms=None)
    assert Explainer(live).explain(row, settings).counterfactual["x"] > 2
    served = Explainer(live, reference=reference).explain(row, settings)
    calibrated = CrossValidation(live, [(retrain, 1)], settings, reference=reference).plans({0: row}, 0.49)
    assert served.counterfactual["x"] == 2 and calibrated[0].counterfactual == served.counterfactual


@pytest.mark.parametrize(("fields", "codes"), [({}, ["debt"]), ({"protected": True}, ["debt", "x"])])
def test_a_weak_pull_is_no_principal_reason_beside_meanings_unless_it_is_protected(fields, codes):
    features = [{"name": "debt", "meaning": "total_debt"}, {"name": "x", **fields}]
    schema = Schema.from_json([each | {"min": 0, "max": 9} for each in features])
    model = Model(networks.dense([([[-1.0], [-0.05]], [1])]), schema, "1")
    assert [each.code for each in Reasons(model, np.zeros((30, 2))).of(np.array([3.0, 3]))] == codes
