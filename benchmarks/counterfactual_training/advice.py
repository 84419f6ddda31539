"""Does counterfactual training lower the cost of our advice at 99% validity?

    python -m benchmarks.counterfactual_training.advice FOLDER --cache CACHE

Both objectives train the same network on drafted features, with retrains on bootstrap samples. Advice hedges
against some of the retrains and the others judge it, for held-out applicants whom both live models decline.
τ is picked in hindsight: the largest that reaches the validity, by bisection.

At commit `f8e3d0b`, on HELOC with one seed, 66 of 100 applicants got advice, against 73 from an ordinary
network, and it cost 6% more.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from app.tables.examples import read_examples
from benchmarks.counterfactual_training.networks import cached
from benchmarks.datasets import SETS
from core import Answer, Explainer, Model, Settings
from core.arrays import Indices
from core.features.feature import Row
from core.training.encoding import Encoding
from core.training.examples import Examples
from core.training.export import export
from core.training.labels import hold_out
from core.training.recipe import Recipe
from core.training.trainer import Trainer

HEDGED = 10
JUDGES = 20
APPLICANTS = 100
TARGET = 0.99
BISECTIONS = 7
RECIPE = Recipe(objective="counterfactual", variation="bootstrap", searches=1000)


@dataclass(frozen=True)
class Point:
    """Cost and validity are over the applicants who got advice."""

    tau: float
    advised: float
    cost: float
    validity: float


def train(name: str, examples: Examples, rows: Indices, recipe: Recipe, cache: Path) -> list[Model]:
    points, device = examples.points[rows], torch.device("cpu")
    encoding = Encoding.fit(examples.schema, points, "standard")
    limits, attackable = encoding.limits(points, device), encoding.is_known_number(points)
    trainer = Trainer(encoding.inputs(points), examples.labels[rows], recipe, device, limits, attackable)
    stack = cached(trainer, range(1 + HEDGED + JUDGES), cache, name)
    return [Model(export(stack[index], encoding), examples.schema, "1") for index in range(len(stack))]


def advise(models: Sequence[Model], applicants: Sequence[Row], tau: float) -> Point:
    live, hedged, judges = models[0], models[: 1 + HEDGED], models[1 + HEDGED :]
    explainer = Explainer(live, [(model, 1) for model in hedged])
    answers = explainer.explain_batch(applicants, Settings(source="variants", tau=tau, timeout_ms=None))
    advice = [answer for answer in answers if isinstance(answer, Answer) and answer.counterfactual]
    points = np.array([live.schema.point(answer.counterfactual) for answer in advice])
    validity = np.mean([judge.probability(points) >= judge.cutoff for judge in judges])
    return Point(tau, len(advice) / len(answers), np.mean([answer.cost for answer in advice]), validity)


def cheapest_valid(models: Sequence[Model], applicants: Sequence[Row]) -> Point:
    """Or the most valid of those tried, where none reaches the target."""
    low, high, tried = 0.0, 0.6, []
    for _ in range(BISECTIONS):
        tried.append(point := advise(models, applicants, (low + high) / 2))
        low, high = (point.tau, high) if point.validity >= TARGET else (low, point.tau)
    return max(tried, key=lambda point: (min(point.validity, TARGET), -point.cost))


def compare(folder: Path, name: str, cache: Path) -> Iterator[str]:
    label, favorable, share = SETS[name]
    with (folder / f"{name}.csv").open("rb") as stream:
        examples = read_examples(stream, label, favorable)
    rows, test = hold_out(examples.labels, share, seed=0)
    recipe = RECIPE.completed(len(rows))
    recipes = {"standard": replace(recipe, objective="standard"), "counterfactual": recipe}
    families = {objective: train(name, examples, rows, own, cache) for objective, own in recipes.items()}
    points, labels = examples.points[test], examples.labels[test]
    approved = {objective: models[0].probability(points) >= 0.5 for objective, models in families.items()}
    declined = ~np.any(list(approved.values()), axis=0) & ~examples.schema.is_unknown(points).all(1)
    applicants = [examples.schema.row(point) for point in points[declined][:APPLICANTS]]
    for objective, models in families.items():
        closest, valid = advise(models, applicants, tau=1), cheapest_valid(models, applicants)
        yield (
            f"| {name} | {objective} | {np.mean(approved[objective] == labels):.3f} "
            f"| {valid.advised * len(applicants):.0f} of {len(applicants)} "
            f"| {closest.cost:.3f}, {closest.validity:.1%} "
            f"| {valid.tau:.2f} | {valid.cost:.3f}, {valid.validity:.1%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps the trained networks")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=["heloc"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Data | Objective | Accuracy | Advised | Closest: cost, validity | τ | Hedged: cost, validity |")
    print("| --- " * 7 + "|")
    for name in arguments.sets:
        for line in compare(arguments.folder, name, arguments.cache):
            print(line, flush=True)


if __name__ == "__main__":
    main()
