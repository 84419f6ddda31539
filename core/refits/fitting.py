"""Fit one refit by a plan, and write it as an ONNX file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Mask
from core.models.model import Model
from core.refits.export import export
from core.refits.family import Family, Fit, Recipe, Scaling
from core.refits.forests import Forest
from core.refits.loans import Loans
from core.refits.networks import Linear, Network
from core.refits.scorecard import Scorecard
from core.refits.trees import BoostedTrees

# The first family that the live model belongs to is taken.
FAMILIES: dict[str, type[Family]] = {
    kind.name: kind for kind in (Linear, Network, Scorecard, Forest, BoostedTrees)
}


@dataclass(frozen=True)
class RefitPlan:
    """All that the refits of one model on one table have in common, as plain JSON data.

    A refit is a model of the `family`, fitted by the `recipe` on a bootstrap sample of `sample_share` of the
    table's size, in which a bad loan counts `bad_weight` times. `slope` and `shift` then bring its scores to
    the live model's scale. `is_nearest` says that the family only stands in for a live model of another
    kind. `notes` are sentences for the model's owner. A plan that `is_past` replays an earlier date, so its
    refits take no weights from the live model, which has seen later loans.
    """

    family: str
    is_nearest: bool
    notes: list[str]
    seed: int
    recipe: Recipe
    bad_weight: float
    slope: float
    shift: float
    sample_share: float = 1.0
    is_past: bool = False


def fit_refit(
    model: Model, plan: RefitPlan, points: Array, is_favorable: Mask, number: int, child: int | None = None
) -> bytes:
    """Return the ONNX file of the refit with this number. The same arguments give the same bytes.

    With `child`, return one of that refit's own refits instead. It is fitted on a resample of the very sample
    that its parent was fitted on, which is the second level of a double bootstrap.
    """
    family = family_of(model, plan, points, is_favorable)
    fit, scaling = fit_sample(family, plan, [plan.seed, number], child), Scaling(plan.slope, plan.shift)
    # The live model may differ from a fit of the table by its recipe, which a retrain keeps, or by its rows,
    # which a retrain does not. Half of the refits stand for each case.
    if number % 2 and not plan.is_past:
        fit = family.around_live(fit, plan.recipe, scaling)
    return export(model, fit, scaling, family.is_logit)


def family_of(model: Model, plan: RefitPlan, points: Array, is_favorable: Mask) -> Family:
    """Return the plan's family, set up for these loans."""
    return FAMILIES[plan.family](model, Loans.sampled(model.schema, points, is_favorable, plan.bad_weight))


def fit_sample(family: Family, plan: RefitPlan, seeds: Sequence[int], child: int | None = None) -> Fit:
    """Fit the bootstrap sample that the seeds give or, with `child`, a resample of that sample."""
    random, loans = np.random.default_rng([seed % 2**64 for seed in seeds]), family.loans
    rows = loans.resample(np.arange(len(loans)), plan.sample_share, random)
    if child is not None:
        random = random.spawn(child + 1)[-1]
        rows = loans.resample(rows, plan.sample_share, random)
    return family.fit(plan.recipe, loans.weights_in(rows), random)
