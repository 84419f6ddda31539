"""Refits of the real exporters' files: their family, their search, and how they load."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

from core import Schema
from core.features.schema import MAX_FEATURES
from core.models.model import Model
from core.refits.checks import agreement
from core.refits.fitting import fit_refit, fit_refits
from core.refits.planning import plan_refits
from core.refits.plans import RefitPlan
from tests.core import exporters
from tests.core.networks import unit_features

FAMILIES = {
    "xgboost": "boosted trees",
    "lightgbm_categories": "boosted trees",
    "boosting_binned": "boosted trees",
    "tree": "forest",
    "forest_class_0": "forest",
    "forest_pipeline": "forest",
    "scorecard": "scorecard",
    "logistic_float64": "linear model",
    "logistic_pipeline": "linear model",
    "mlp_pipeline": "network",
}
OUTCOMES = exporters.applicants()[1] == 1


def refits_of(model, points, outcomes=OUTCOMES, count=2, **definition):
    plan = plan_refits(model, points, outcomes, seed=0)
    plan = RefitPlan(**json.loads(json.dumps(asdict(plan), allow_nan=False)))
    files = [fit_refit(model, plan, points, outcomes, number) for number in range(count)]
    return plan, [Model(content, model.schema, **definition) for content in files]


@pytest.mark.parametrize("name", FAMILIES)
def test_a_refit_has_the_live_models_family_and_search(name):
    exported = exporters.BUILDERS[name]()
    model, points = exported.model(), exported.points()
    plan, refits = refits_of(model, points, favorable_class=exported.favorable_class, output=exported.output)
    assert plan.family == FAMILIES[name]
    # A single tree averages nothing, so it varies most from one sample to the next.
    assert agreement(model, refits, points) > (0.7 if name == "tree" else 0.8)
    for refit in refits:
        assert refit.network if model.network else refit.trees.flat
        assert not refit.scores.notices
        assert np.abs(refit.probability(points) - exported.expected).mean() < 0.2
    assert np.abs(refits[0].predict(points) - refits[1].predict(points)).mean() > 0.005


def test_a_card_of_whole_points_is_searched_together_with_its_refits():
    card = (
        b'feature,bin,points\nx0,"(-inf, 0.5)",0\nx0,"[0.5, inf)",60\nx1,"(-inf, 0.5)",0\nx1,"[0.5, inf)",30'
    )
    meaning, random = {"output": "points", "cutoff": 50}, np.random.default_rng(0)
    model, points = (
        Model(card, Schema.from_json(unit_features(2)), format="points", **meaning),
        random.random((900, 2)),
    )
    outcomes = model.predict(points) + 29 * random.logistic(size=900) > 50
    plan, refits = refits_of(model, points, outcomes, **meaning)
    assert plan.family == "scorecard" and model.stacked_with(tuple(refits)) is not None


@pytest.mark.parametrize(("library", "same_as"), [("xgboost", 4), ("lightgbm", 5)])
def test_refits_split_between_two_values_where_the_live_models_library_does(library, same_as):
    random = np.random.default_rng(0)
    points = random.integers(0, 10, (900, 2)).astype(float)
    outcomes = 4 * (points[:, 0] >= 5) + random.logistic(size=900) > 2
    if library == "xgboost":
        content = bytes(
            XGBClassifier(n_estimators=9, max_depth=2).fit(points, outcomes).get_booster().save_raw("json")
        )
    else:
        fitted = LGBMClassifier(n_estimators=20, num_leaves=4, verbose=-1).fit(points, outcomes)
        content = fitted.booster_.model_to_string().encode()
    schema = Schema.from_json([{"name": name, "min": 0, "max": 9} for name in ("x0", "x1")])
    model = Model(content, schema, "1", format=library)
    for each in (model, *refits_of(model, points, outcomes, favorable_class="1")[1]):
        between, value, other = each.predict(np.array([[4.7, 3], [same_as, 3], [9 - same_as, 3]]))
        assert between == value != other


def test_trees_are_refitted_where_the_levels_outnumber_the_features_that_a_model_may_have():
    random, levels = np.random.default_rng(0), list(range(MAX_FEATURES + 1))
    points = np.column_stack([random.random(600), random.integers(0, 4, 600)])
    outcomes = 6 * points[:, 0] + points[:, 1] + random.logistic(size=600) > 4.5
    fitted = LGBMClassifier(n_estimators=10, num_leaves=4, verbose=-1).fit(points, outcomes)
    area = {"name": "x1", "kind": "category", "values": levels}
    schema = Schema.from_json([*unit_features(1), area])
    model = Model(fitted.booster_.model_to_string().encode(), schema, "1", format="lightgbm")
    assert agreement(model, refits_of(model, points, outcomes, favorable_class="1")[1], points) > 0.8


def test_trees_that_are_fitted_side_by_side_are_those_that_are_fitted_alone():
    random, wanted = np.random.default_rng(0), [(0, None), (1, None), (0, 0)]
    points = random.random((1500, 2))
    outcomes = points.sum(1) * 4 - 3 > random.logistic(size=len(points))
    trees = LGBMClassifier(n_estimators=10, num_leaves=4, n_jobs=1, verbose=-1).fit(points, outcomes * 1)
    schema = Schema.from_json([{"name": f"Column_{column}", "min": 0, "max": 1} for column in range(2)])
    model = Model(trees.booster_.model_to_string().encode(), schema, "1", format="lightgbm")
    plan = plan_refits(model, points, outcomes, 0)
    together = [file for files in fit_refits(model, plan, points, outcomes, wanted, 2) for file in files]
    assert together == [fit_refit(model, plan, points, outcomes, *key) for key in wanted]
