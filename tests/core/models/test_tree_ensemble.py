"""The operator TreeEnsemble of opset 5, against onnxruntime and brute force."""

import itertools

import numpy as np
import pytest
from scipy.special import logit

from core import Explainer, Model, Schema, Settings
from core.models.onnx.cuts import along
from tests.core.models.tree_files import GRID, LEQ, MEMBER, ensemble_file, random_model


@pytest.mark.parametrize("head", ["Sigmoid", "Softmax", "Identity"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_thresholds_and_leaves_reproduce_onnxruntime(seed, dtype, head):
    model = random_model(seed, dtype, head)
    flat, points = model.trees.flat, GRID[::7]
    assert model.is_plain and flat.is_logit
    assert flat.totals(points) == pytest.approx(logit(model.probability(points)), abs=1e-3)
    for column, origin in itertools.product(range(3), points[::40]):
        positions = np.arange(0, 11.1, 0.25)
        steps = np.diff(model.probability(along(origin, column, positions)))
        cells = np.searchsorted(model.trees.cuts[column][:, 1], positions, side="right")
        assert np.abs(steps[np.diff(cells) == 0]).max(initial=0) < 1e-6


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_search_finds_the_nearest_member_and_proves_that_there_is_none(dtype):
    splits = [(MEMBER, 0, [70_001, 412_345, 900_007], 0, (1, 0), (1, 1)), (LEQ, 1, 0.5, 0, (1, 2), (1, 3))]
    content = ensemble_file(splits, [(0, 2), (0, -2), (0, 0), (0, 0.5)], [0, 1], dtype, "Sigmoid", width=2)

    def explain(highest):
        code = {"name": "code", "kind": "integer", "min": 100_000, "max": highest}
        model = Model(content, Schema.from_json([code, {"name": "share", "min": 0, "max": 1}]), "1")
        return Explainer(model).explain({"code": 300_000, "share": 0.2}, Settings(tau=1))

    assert explain(1_000_000).counterfactual == {"code": 412_345, "share": 0.2}
    assert explain(400_000).status == "impossible"
