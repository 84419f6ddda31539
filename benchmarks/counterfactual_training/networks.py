"""The paper's recipes, and the networks that they give. A folder keeps them, so none is trained twice."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks.counterfactual_training.data import SYNTHETIC, Data
from core.training.checkpoint import Checkpoint
from core.training.network import Stack
from core.training.recipe import LossWeights, Recipe, Search
from core.training.trainer import Trainer

# Each set's maturity threshold and ridge weight.
_PUBLISHED = {
    "LS": (0.5, 0.01),
    "Circ": (0.5, 0.5),
    "Moon": (0.9, 0.25),
    "OL": (0.5, 0.25),
    "Adult": (0.75, 0.25),
    "CH": (0.5, 0.25),
    "CH-totals": (0.5, 0.25),
    "Cred": (0.5, 0.25),
    "GMSC": (0.5, 0.5),
    "MNIST": (0.5, 0.01),
}


def published_recipe(name: str) -> Recipe:
    """The paper's settings, except that MNIST runs 1,000 searches an epoch and not 5,000."""
    threshold, ridge = _PUBLISHED[name]
    return Recipe(
        objective="counterfactual",
        hidden=(32,),
        epochs=100,
        batch_size=30 if name in SYNTHETIC else 1000,
        searches=1000 if name in (*SYNTHETIC, "MNIST") else 5000,
        loss_weights=LossWeights(ridge=ridge),
        search=Search(threshold=threshold),
    )


def baseline(recipe: Recipe) -> Recipe:
    return Recipe(hidden=recipe.hidden, epochs=recipe.epochs, batch_size=recipe.batch_size)


def ablations(recipe: Recipe) -> dict[str, Recipe]:
    """AR keeps the adversarial term alone, and CD the divergence and the ridge."""
    weights = recipe.loss_weights
    return {
        "AR": replace(recipe, loss_weights=replace(weights, divergence=0, ridge=0)),
        "CD": replace(recipe, loss_weights=replace(weights, adversarial=0)),
    }


def trained(data: Data, recipe: Recipe, seeds: Sequence[int], cache: Path, protect: bool = False) -> Stack:
    """One network for each seed. With `protect`, their searches leave the protected columns alone."""
    limits = data.limits("train", data.protected & protect)
    trainer = Trainer(*data.part("train"), recipe, torch.device("cpu"), limits)
    return cached(trainer, seeds, cache, data.name, protect)


def cached(trainer: Trainer, numbers: Sequence[int], cache: Path, name: str, protect: bool = False) -> Stack:
    path = cache / f"{name}-{fingerprint(trainer.recipe, list(numbers), protect)}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(trainer.train(numbers).to_bytes())
    return trainer.networks(Checkpoint.from_bytes(path.read_bytes()))


def fingerprint(*settings: object) -> str:
    """It covers the settings and not the code, so empty the cache after changing that."""
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
