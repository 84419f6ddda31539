import numpy as np
import pytest
import torch
from scipy.special import expit, logit

from core.models.networks.design import Design
from core.models.onnx.cuts import along
from tests.core import exporters

# These exports compute in float32 what the library computes in float64, so a few rows cross a split.
ROUNDED_AT_SPLITS = (
    "forest_class_0",
    "forest_float64",
    "forest_pipeline",
    "hist_boosting",
    "calibrated_forests",
)


@pytest.mark.parametrize("name", exporters.BUILDERS)
def test_scores_are_the_librarys_own(name):
    model = (exported := exporters.BUILDERS[name]()).model()
    agrees = np.abs(model.probability(exported.points()) - exported.expected) < 1e-5
    assert agrees.mean() >= (0.95 if name in ROUNDED_AT_SPLITS else 1)
    assert model.search == ("gradient" if name in exporters.NETWORKS else "gradient_free")


@pytest.mark.parametrize("name", exporters.NETWORKS)
def test_a_lowered_network_has_onnxruntimes_scores_and_slopes(name):
    model = (exported := exporters.NETWORKS[name]()).model()
    points = exported.points()[np.abs(exported.expected - 0.5) < 0.45]
    logits, pull_back = model.network.logits(torch.tensor(Design(model.schema).encode(points)).float())
    assert expit(logits[:, 0].numpy()) == pytest.approx(model.probability(points), abs=1e-4)
    step = 10 * np.eye(points.shape[1])[0]
    slopes = (logit(model.probability(points + step)) - logit(model.probability(points - step))) / 20
    errors = np.abs(pull_back(torch.ones_like(logits))[:, 0].numpy() - slopes)
    assert np.quantile(errors, 0.9) < 0.01 * np.abs(slopes).mean()


@pytest.mark.parametrize("name", exporters.NETWORKS)
def test_rows_in_blocks_get_the_logits_and_slopes_that_they_get_together(name, monkeypatch):
    model = (exported := exporters.NETWORKS[name]()).model()
    vectors, results = torch.tensor(Design(model.schema).encode(exported.points())).float(), []
    for height in (len(vectors) // 2 - 1, 2 * len(vectors)):
        monkeypatch.setattr("core.models.networks.network.BLOCK_ROWS", height)
        logits, pull_back = model.network.logits(vectors)
        results.append((logits, pull_back(torch.linspace(0, 1, len(vectors))[:, None])))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "activation", ["LeakyReLU", "ELU", "SELU", "GELU", "SiLU", "Softplus", "PReLU", "ReLU6"]
)
def test_gradients_are_autograds(activation):
    module, table = exporters.torch_module("logit", activation), exporters.applicants(50)[0]
    exported = exporters.Exported(
        exporters.export_torch(module, 4), exporters.NUMBERS, table, None, output="logit"
    )
    inputs = torch.tensor(table[exporters.NUMBER_NAMES].to_numpy(np.float32), requires_grad=True)
    module(inputs).sum().backward()
    logits, pull_back = exported.model().network.logits(inputs.detach())
    assert ((pull_back(torch.ones_like(logits)) - inputs.grad).abs() / inputs.grad.abs().amax(0)).max() < 1e-3


@pytest.mark.parametrize("name", exporters.TREES)
def test_a_score_changes_only_at_the_cuts(name):
    model = (exported := exporters.TREES[name]()).model()
    for column in range(3):
        positions = np.unique(np.linspace(0, model.schema.high[column], 1500).round())
        scores = model.probability(along(exported.points()[0], column, positions))
        cells = np.searchsorted(model.trees.cuts[column][:, 1], positions, side="right")
        assert np.ptp(scores) > 0
        assert np.abs(np.diff(scores)[np.diff(cells) == 0]).max(initial=0) < 1e-6


@pytest.mark.parametrize("name", exporters.TREES)
def test_the_compiled_trees_give_the_effect_of_a_single_change(name):
    model = (exported := exporters.TREES[name]()).model()
    points = exported.points()
    for origin in (points[0], points[np.isnan(points).any(1).argmax()]):
        line = along(origin, 2, np.arange(6))
        assert expit(model.stacked_trees.logits(line)[:, 0]) == pytest.approx(
            model.probability(line), abs=1e-4
        )
