from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from core.errors import InputError
from core.training import attacks
from core.training.checkpoint import Checkpoint
from core.training.recipe import LossWeights, Recipe, Search
from core.training.trainer import Trainer

LABELS = np.arange(150) % 3
# Three synthetic clusters, each of which stands out in one column.
INPUTS = (3 * np.eye(3)[LABELS] + np.random.default_rng(0).normal(0, 0.5, (150, 3))).astype(np.float32)
STANDARD = Recipe(hidden=(8,), epochs=4, batch_size=50, learning_rate=0.02)
COUNTERFACTUAL = replace(STANDARD, objective="counterfactual", searches=40, search=Search(steps=15))

both_objectives = pytest.mark.parametrize("recipe", [STANDARD, COUNTERFACTUAL], ids=lambda r: r.objective)


@pytest.fixture
def trainer_for(limits_for):
    def make(recipe, device="cpu", directions=("any", "increase", "any"), **changes):
        limits = limits_for(len(INPUTS), directions, device=device)
        return Trainer(INPUTS, LABELS, replace(recipe, **changes), torch.device(device), limits)

    return make


def test_standard_training_is_torchs_adam_on_the_cross_entropy(trainer_for, as_module):
    trainer = trainer_for(STANDARD, batch_size=150, epochs=10)
    f = as_module(trainer.networks(trainer.start([0])))
    optimizer = torch.optim.Adam(f.parameters(), lr=0.02)
    for _ in range(10):
        optimizer.zero_grad()
        cross_entropy(f(torch.tensor(INPUTS)), torch.tensor(LABELS)).backward()
        optimizer.step()
    expected = torch.cat([parameter.detach().flatten() for parameter in f.parameters()])
    np.testing.assert_allclose(trainer.train([0]).values[0, 0], expected, atol=1e-5)


@both_objectives
@pytest.mark.parametrize("variation", ["weights", "leave_out", "bootstrap"])
def test_a_resumed_training_equals_an_unbroken_one(trainer_for, recipe, variation):
    first, second = (trainer_for(recipe, variation=variation) for _ in range(2))
    stored = first.advance(first.start(range(3)), 1).to_bytes()
    resumed = second.advance(Checkpoint.from_bytes(stored), 100)
    assert resumed.epoch == 4
    np.testing.assert_array_equal(resumed.values, first.train(range(3)).values)


@both_objectives
def test_a_network_follows_from_its_seed_and_number_alone(trainer_for, recipe):
    together = trainer_for(recipe).train(range(3)).values[0]
    np.testing.assert_allclose(trainer_for(recipe).train([2]).values[0, 0], together[2], atol=1e-4)
    assert np.abs(together[1] - together[2]).max() > 0.1
    assert np.abs(trainer_for(recipe, seed=1).train([2]).values[0, 0] - together[2]).max() > 0.1


def test_variants_see_the_rows_of_their_variation_and_the_base_sees_all(trainer_for):
    left, drawn = (trainer_for(STANDARD, variation=variation) for variation in ("leave_out", "bootstrap"))
    assert left.rows(0).tolist() == drawn.rows(0).tolist() == list(range(150))
    assert len(left.rows(1)) == len(set(left.rows(1))) == 148
    assert set(left.rows(1)) != set(left.rows(2))
    assert len(drawn.rows(1)) == 150
    assert len(set(drawn.rows(1))) / 150 == pytest.approx(1 - 1 / np.e, abs=0.08)


@both_objectives
def test_three_classes_are_learned(trainer_for, recipe):
    trainer = trainer_for(recipe, epochs=15)
    network = trainer.networks(trainer.train([0]))
    assert attacks.accuracy(network, trainer.inputs, trainer.classes) > 0.97


def test_the_burn_in_is_standard_training(trainer_for):
    plain, late = trainer_for(STANDARD), trainer_for(COUNTERFACTUAL, burn_in=0.5)
    np.testing.assert_array_equal(
        *(trainer.advance(trainer.start([0]), 2).values for trainer in (plain, late))
    )
    assert np.abs(plain.train([0]).values[0] - late.train([0]).values[0]).max() > 0.01


def test_a_protected_column_loses_influence(limits_for):
    labels = np.arange(300) % 2
    inputs = (2 * labels[:, None] - 1 + np.random.default_rng(0).normal(0, 0.3, (300, 2))).astype(np.float32)
    recipe = replace(COUNTERFACTUAL, hidden=(), epochs=20, learning_rate=0.1, search=Search(threshold=0.5))
    shares = []
    for first in ("any", "none"):
        trainer = Trainer(inputs, labels, recipe, torch.device("cpu"), limits_for(300, (first, "any")))
        slopes = trainer.networks(trainer.train([0])).weights[0][0].diff(dim=0).abs()[0]
        shares.append(slopes[0] / slopes.sum())
    assert shares[1] < shares[0] - 0.15


@pytest.mark.parametrize(
    ("recipe", "field", "cause"),
    [
        (replace(STANDARD, learning_rate=1e30), "learning_rate", "overflowed"),
        (replace(COUNTERFACTUAL, loss_weights=LossWeights(divergence=3e38)), "loss_weights", "overflowed"),
        (
            replace(COUNTERFACTUAL, loss_weights=LossWeights(9, 0, 0), learning_rate=1),
            "loss_weights",
            "ran away",
        ),
    ],
)
def test_a_diverging_loss_names_its_cause(trainer_for, recipe, field, cause):
    with pytest.raises(InputError, match=f"{field}: The loss diverged in epoch .*{cause}"):
        trainer_for(recipe, epochs=20).train([0])


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"hidden": [8, 0]}, "hidden.1"),
        ({"epochs": 0}, "epochs"),
        ({"variation": "other"}, "variation"),
        ({"loss_weights": {"ridge": -1}}, "loss_weights.ridge"),
        ({"search": {"threshold": 1}}, "search.threshold"),
    ],
)
def test_a_bad_recipe_names_its_field(fields, field):
    with pytest.raises(InputError, match=f"^{field}: "):
        Recipe.from_json(fields)


def test_a_recipe_survives_as_plain_data():
    assert Recipe.from_json(asdict(COUNTERFACTUAL)) == COUNTERFACTUAL


@both_objectives
def test_every_tensor_is_made_on_the_trainers_device(trainer_for, recipe):
    expected = trainer_for(recipe).train(range(2)).values
    with torch.device("meta"):
        np.testing.assert_array_equal(trainer_for(recipe).train(range(2)).values, expected)


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@both_objectives
def test_cuda_agrees_with_the_cpu(trainer_for, recipe):
    on_cpu, on_cuda = (trainer_for(recipe, device).train(range(3)).values[0] for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_cuda, on_cpu, atol=5e-3)
