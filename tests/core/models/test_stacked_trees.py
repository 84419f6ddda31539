"""The compiled totals of flat trees, against onnxruntime and against trying every cell."""

import itertools

import numpy as np
import pytest
from lightgbm import LGBMClassifier

from core import Model, Schema
from core.models.trees.lowest_total import lowest_total
from core.models.trees.packing import stack_trees
from tests.core.models.tree_files import GRID, random_model


@pytest.mark.parametrize("count", [5, len(GRID)])
def test_models_with_other_thresholds_keep_their_scores_in_one_stack(count):
    models = [random_model(seed, np.float64, "Sigmoid") for seed in range(3)]
    logits = stack_trees([model.stacked_trees for model in models]).logits(GRID[:count])
    expected = [model.decision.logit(model.predict(GRID[:count])) for model in models]
    assert pytest.approx(np.array(expected), abs=1e-4) == logits.T


@pytest.mark.parametrize("seed", range(3))
def test_the_lowest_total_is_that_of_the_worst_cell_and_a_short_search_stays_below_it(seed):
    model, random = random_model(seed, np.float64, "Sigmoid"), np.random.default_rng(seed)
    trees, flat = model.stacked_trees, model.trees.flat
    for _ in range(30):
        low, high = np.sort(GRID[random.choice(len(GRID), 2)], axis=0)
        low[np.isnan(high)] = np.nan
        sides = [
            [low[c], *(cut for cut in flat.bins.thresholds(c) if low[c] < cut <= high[c])]
            for c in range(len(low))
        ]
        worst = flat.totals(np.array(list(itertools.product(*sides)))).min()
        assert lowest_total(trees, low, high, np.inf, 100_000) == pytest.approx(worst)
        assert lowest_total(trees, low, high, np.inf, 2) <= worst + 1e-9


def test_splits_on_scattered_levels_keep_their_scores_in_few_steps():
    random, models, expected = np.random.default_rng(0), [], []
    level = {"name": "level", "kind": "category", "values": list(range(100)), "encoding": "index"}
    schema = Schema.from_json([level | {"nullable": True}, {"name": "x", "min": -4, "max": 4}])
    points = np.column_stack([random.choice([*range(100), np.nan], 3000), random.normal(size=3000)])
    for _ in range(2):
        merit = random.normal(size=101)[np.nan_to_num(points[:, 0], nan=100).astype(int)] + points[:, 1]
        trees = LGBMClassifier(n_estimators=6, max_depth=3, min_data_per_group=5, n_jobs=1, verbose=-1)
        trees.fit(points, (merit > 0) * 1, categorical_feature=[0])
        models.append(Model(trees.booster_.model_to_string().encode(), schema, "1", format="lightgbm"))
        expected.append(trees.predict(points, raw_score=True))
    stack = stack_trees([model.stacked_trees for model in models])
    assert pytest.approx(np.array(expected), abs=1e-5) == stack.logits(points).T
    # A set has at most 32 levels, so at most 64 cuts.
    assert 3 < stack.depths.max() <= 3 * 7


def test_a_point_has_the_very_same_score_however_many_are_scored_with_it():
    random = np.random.default_rng(0)
    points = np.where(random.random((1500, 3)) < 0.1, np.nan, random.normal(size=(1500, 3)))
    trees = LGBMClassifier(n_estimators=140, num_leaves=90, min_child_samples=3, n_jobs=1, verbose=-1)
    trees.fit(points, (np.nansum(points, 1) > random.logistic(size=len(points))) * 1)
    schema = Schema.from_json(
        [{"name": f"Column_{c}", "min": -4, "max": 4, "nullable": True} for c in range(3)]
    )
    stack = Model(trees.booster_.model_to_string().encode(), schema, "1", format="lightgbm").stacked_trees
    for constant in (points[:300, 0], 0.3, np.nan):
        points[:300, 0] = constant
        alone = np.concatenate([stack.logits(point[None]) for point in points[:300]])
        assert alone[:, 0] == pytest.approx(trees.predict(points[:300], raw_score=True), abs=1e-4)
        for count in (2, 63, 64, 65, 256, 300):
            np.testing.assert_array_equal(stack.logits(points[:count]), alone[:count])
