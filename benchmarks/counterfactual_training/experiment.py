"""Train, tune and measure the networks of one data set."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.counterfactual_training.data import Data, Part
from benchmarks.counterfactual_training.measures import Judge
from benchmarks.counterfactual_training.networks import (
    ablations,
    baseline,
    fingerprint,
    published_recipe,
    trained,
)
from core.errors import InputError
from core.training.recipe import Recipe

# By measure, a value for each training seed.
Measured = dict[str, list[float | None]]
# By kind of network: BL, CT, AR or CD.
Results = dict[str, Measured]

FREE = (Judge.plausibility, Judge.robustness)
CONSTRAINED = (Judge.actionability, Judge.sensitivity)
TUNING_SEED = 100
# How much of these a tuned recipe may lose against the published one.
SLACK = {"accuracy": 0.01, "PGD": 0.02, "validity": 0.05}


@dataclass(frozen=True)
class Experiment:
    data: Data
    seeds: Sequence[int]
    cache: Path
    part: Part = "test"

    def compared(self, recipe: Recipe) -> Results:
        """CT's cost and sensitivity are those of a second network, trained under the constraint."""
        kinds = {"BL": baseline(recipe), "CT": recipe}
        return {kind: self._measured(own) | self._measured(own, True) for kind, own in kinds.items()}

    def ablated(self, recipe: Recipe) -> Results:
        return {kind: self._measured(own) for kind, own in ablations(recipe).items()}

    def tuned_recipe(self) -> Recipe:
        """The candidate with the least IP on the validation rows, for a seed that is not reported."""
        trial = replace(self, seeds=[TUNING_SEED], part="validation")
        figures = {}
        for recipe in _candidates(published_recipe(self.data.name)):
            with suppress(InputError):  # With too little ridge the loss diverges.
                figures[recipe] = {name: values[0] for name, values in trial._measured(recipe).items()}
        published = figures[published_recipe(self.data.name)]
        sound = [
            recipe
            for recipe, own in figures.items()
            if all(own[name] >= published[name] - slack for name, slack in SLACK.items())
        ]
        return min(sound, key=lambda recipe: figures[recipe]["IP"])

    def _measured(self, recipe: Recipe, constrained: bool = False) -> Measured:
        key = fingerprint(recipe, list(self.seeds), constrained)
        path = self.cache / f"{self.data.name}-{self.part}-{key}.json"
        if not path.exists():
            protect = constrained and recipe.objective == "counterfactual"
            networks = trained(self.data, recipe, self.seeds, self.cache, protect)
            judge, found = Judge(self.data, self.part), {}
            for measure in CONSTRAINED if constrained else FREE:
                each = [measure(judge, networks[index]) for index in range(len(networks))]
                found |= {name: [figures[name] for figures in each] for name in each[0]}
            path.write_text(json.dumps(found))
        return json.loads(path.read_text())


def _candidates(published: Recipe) -> list[Recipe]:
    """The published recipe, and that with a fifth of its ridge, another maturity threshold, or both."""
    weights, search = published.loss_weights, published.search
    return [
        replace(
            published, loss_weights=replace(weights, ridge=ridge), search=replace(search, threshold=threshold)
        )
        for threshold in (search.threshold, 0.75 if search.threshold == 0.5 else 0.5)
        for ridge in (weights.ridge, weights.ridge / 5)
    ]
