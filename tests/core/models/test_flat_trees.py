"""Trees in the features' own terms, against onnxruntime."""

import numpy as np
import pytest

from core import Model, Schema
from tests.core import exporters
from tests.core.models.tree_files import GRID, LEQ, ensemble_file, random_model


@pytest.mark.parametrize("name", exporters.TREES)
def test_every_export_is_flattened_and_scores_alike_inside_its_ranges_and_outside(name):
    model = (exported := exporters.TREES[name]()).model()
    points, noise = exported.points(), np.random.default_rng(0).normal(size=exported.points().shape)
    points = np.concatenate([points, (points + noise * model.schema.noise).round()])
    assert model.trees.flat.probability(points) == pytest.approx(model.probability(points), abs=1e-5)


@pytest.mark.parametrize("head", ["Sigmoid", "Softmax", "Identity"])
@pytest.mark.parametrize("seed", range(3))
def test_every_comparison_set_and_branch_for_missing_is_kept(seed, head):
    model = random_model(seed, np.float64, head)
    assert model.trees.flat.probability(GRID) == pytest.approx(model.probability(GRID), abs=1e-6)


def test_a_leaf_without_a_score_stays_one():
    splits = [(LEQ, 0, np.inf, 0, (0, 1), (1, 0)), (LEQ, 0, 3, 0, (1, 1), (1, 2))]
    content = ensemble_file(splits, [(0, np.nan), (0, -1), (0, 2)], [0], np.float64, "Sigmoid", width=1)
    model = Model(content, Schema.from_json([{"name": "a", "min": 0, "max": 9, "nullable": True}]), "1")
    totals = model.trees.flat.totals(np.array([[3], [3.001], [np.nan]]))
    assert totals == pytest.approx([-1, 2, np.nan], nan_ok=True)


def test_forests_behind_a_calibration_curve_are_not_flattened():
    assert exporters.OTHERS["calibrated_forests"]().model().trees.flat is None
