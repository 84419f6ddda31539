"""The compiled forms of the gradient solver's steps, against torch and against their definitions."""

import numpy as np
import pytest
import torch

from core import Explainer, Model, Schema, Settings
from core.device import Device
from core.models.networks.network import Affine, Layer, Network
from core.models.networks.relu_networks import ReluNetworks, is_relu_network
from core.problem.cost import BoxStep
from core.risk.neighborhood import Neighborhood
from core.risk.surrogate import Surrogate
from core.risk.variants import Variants
from tests.core.networks import declined, dense, network_model, unit_features, with_variants


def chain(widths, seed, operator="Relu"):
    random = torch.Generator().manual_seed(seed)
    affines = [
        Affine(torch.randn(1, out, generator=random), {index: torch.randn(size, out, generator=random)})
        for index, (size, out) in enumerate(zip(widths, [*widths[1:], 1], strict=True))
    ]
    return Network([Layer(operator, {}, [affine]) for affine in affines[:-1]], affines[-1])


def by_autograd(network, vectors):
    inputs = values = torch.from_numpy(vectors).requires_grad_()
    for index, layer in enumerate(network.layers):
        values = (values @ layer.operands[0].weights[index] + layer.operands[0].bias).relu()
    logits = values @ network.head.weights[len(network.layers)] + network.head.bias
    return logits.detach().numpy(), torch.autograd.grad(logits.sum(), inputs)[0].numpy()


@pytest.mark.parametrize("inputs", [1, 3, 16, 37])
def test_relu_networks_of_any_shapes_give_autograds_logits_and_slopes(inputs):
    shapes = [[], [1], [5], [64, 1, 7], [33, 130]]
    networks = [chain([inputs, *hidden], seed) for seed, hidden in enumerate(shapes)]
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(9, inputs)) * (random.random((9, inputs)) < 0.7)).astype(np.float32)
    vectors[0], gradient = 0, random.normal(size=(9, len(networks)))
    expected, slopes = zip(*(by_autograd(network, vectors) for network in networks), strict=True)
    logits, pull_back = ReluNetworks(networks).logits(vectors)
    assert np.allclose(logits, np.hstack(expected), rtol=1e-4, atol=1e-3)
    assert np.allclose(pull_back(gradient), np.einsum("nv,vnd->nd", gradient, slopes), rtol=1e-4, atol=1e-3)
    assert np.array_equal(ReluNetworks(networks).values(vectors), logits)


def test_other_activations_and_large_networks_are_left_to_torch():
    assert is_relu_network(chain([20, 128, 128], 0))
    assert not is_relu_network(chain([20, 8], 0, "Tanh"))
    assert not is_relu_network(chain([20, 512, 512], 0))


def test_the_compiled_step_is_the_one_in_torch():
    random = np.random.default_rng(0)
    low, high, base, rate, gradient = random.normal(size=(5, 400, 7)) * (random.random((5, 400, 7)) < 0.8)
    rate[:200], need = gradient[:200], 2 * random.normal(size=(400, 1))
    low, high, others = -np.abs(low), np.abs(high), (base, rate, gradient, need)
    box = BoxStep(torch.from_numpy(low), torch.from_numpy(high), Device("cpu:0"))
    expected = box.ramp(*map(torch.from_numpy, others)).numpy()
    assert np.allclose(BoxStep(low, high, Device("cpu")).ramp(*others), expected, atol=1e-9)


@pytest.mark.parametrize("source", ["neighborhood", "variants"])
def test_the_compiled_margin_is_the_one_in_torch(source):
    model, settings, found = network_model(unit_features(5)), Settings(theta=3), []
    points, variants = model.schema.examples(30), with_variants(model, 4)
    for device in ("cpu", "cpu:0"):
        own = Variants(model, variants, settings, device) if source == "variants" else None
        own = own or Neighborhood(model, settings, device)
        results = own.linearizer(np.linspace(0.1, 0.9, 30))(own.surrogate.vectors(points))
        found.append(np.hstack(list(map(own.device.fetch, results))))
    assert np.allclose(*found, atol=1e-3)


def test_onnxruntime_has_the_last_word_where_the_lowered_variants_disagree(monkeypatch):
    model = network_model(unit_features(5))
    explainer, rows = Explainer(model, with_variants(model, 4)), declined(model, 4)
    settings = Settings(source="variants", tau=0.3, timeout_ms=None)
    expected, values = explainer.explain_batch(rows, settings), Surrogate.values
    monkeypatch.setattr(Surrogate, "values", lambda *arguments: values(*arguments) + 0.3)
    answers = explainer.explain_batch(rows, settings)
    assert [answer.status for answer in answers] == ["robust"] * 4
    assert [answer.cost for answer in answers] == pytest.approx([each.cost for each in expected], rel=0.01)


def test_on_a_gpu_a_score_near_a_cutoff_is_that_of_its_row_alone(monkeypatch):
    schema, tiers = Schema.from_json(unit_features(1)), [{"name": "prime", "cutoff": 0.9}]
    model = Model(dense([([[8]], [-4])]), schema, "1", tiers=tiers)
    source, points = Neighborhood(model, Settings(), "cpu:0"), np.array([[0.5], [0.5 + np.log(9) / 8], [0.1]])
    alone, predict = model.score(points), model.predict
    assert model.network
    monkeypatch.setattr(model, "predict", lambda points: predict(points) - 1e-6)
    assert (source.score(points) == alone).tolist() == [True, True, False]
