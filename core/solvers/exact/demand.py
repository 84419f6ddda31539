"""What a program demands of a point beyond the constraints: approval, a low risk, and the tolerance.

All advice meets the demand, so the program's optimum is a lower bound on its cost.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from core.arrays import Array
from core.decision import finite_logit
from core.models.additive import Additive
from core.models.model import Model
from core.models.onnx.cuts import along
from core.models.trees.flat_trees import FlatTrees
from core.problem.problem import Problem
from core.problem.tolerance import tolerated
from core.risk.entropic import entropic_risk
from core.solvers.exact.choice import Choice
from core.solvers.exact.options import OPTIONS
from core.solvers.exact.program import Program, Sum
from core.solvers.exact.totals import Total

# In logits. Beyond it a loss is 0 or 1 to the last digit of a float32.
FAR = 20.0


class Demand(NamedTuple):
    """The demand that the live `model` gives the point at least `logit` log-odds, and what is added to it."""

    model: Additive
    logit: float
    # The point's risk over these variants, with their weights, has to be below τ.
    variants: Sequence[tuple[Model, float]] = ()
    # The point has to stay approved within the `tolerance`. That is tested at the positions that are worst
    # when the other features are at this point.
    tolerance_from: Array | None = None
    # The point's derived features have to be exact wherever their sources have the values of one of these
    # points.
    visited: Sequence[Array] = ()

    @property
    def models(self) -> list[Additive]:
        return [self.model, *(variant.additive for variant, _ in self.variants if variant.additive)]


def robustness(one: Problem, approval: Demand) -> Demand | None:
    """Return a demand that all robust advice meets, or None if nothing more than approval can be shown."""
    source, tau, margin = one.source, one.tau[0], 0.0
    if tau == 1:
        return None
    if len(source.models) > 1:
        # A variant that is left out counts as having no loss.
        pairs = zip(source.models, source.weights.tolist(), strict=True)
        known = [(m, w) for m, w in pairs if m.additive and (m is one.model or m.additive.scores_all)]
        if len(known) > 1:
            return approval._replace(variants=known)
    elif (loss := source.equivalent_loss(one.tau)) is not None:
        margin = -float(finite_logit(loss + 1e-9)[0])
    elif not source.is_sampled:
        margin = -float(finite_logit(np.asarray(tau)))
    elif (shifts := _noise_shifts(one, approval.model)) is not None:
        margin = _least_margin(shifts, source.theta, tau)
    return approval._replace(logit=approval.logit + margin) if margin > 0 else None


def _noise_shifts(one: Problem, model: Additive) -> Array | None:
    """Return the most that each sample of the noise adds to a linear model's log-odds, at any point.

    It is None where no such bound is known.
    """
    schema, origin = one.schema, one.origin[0]
    if model.trees or one.can_supply.any() or one.model.whole_noise.any():
        return None
    slopes = model.weights[: len(schema)] * ~schema.is_unknown(origin)
    # Noise may be clipped onto a special value, and a derived feature does not follow it in a line.
    is_special = schema.is_unknown(np.stack([schema.low, schema.high])).any()
    if is_special or any(one.schema.features[column].model_input for column, _, _ in schema.derivations):
        return None
    offsets, shifts = one.source.offsets, []
    for center in (np.fmin(one.floor[0], origin), np.fmax(one.ceiling[0], origin)):
        clipped = offsets.clip(np.fmin(schema.low - center, 0), np.fmax(schema.high - center, 0))
        shifts.append(np.where(schema.is_clipped, clipped, offsets) * slopes)
    return np.maximum(*shifts).sum(1) + model.relative_error * (np.abs(offsets) @ np.abs(slopes))


def _least_margin(shifts: Array, theta: float, tau: float) -> float:
    """Return the approval margin at which the risk reaches τ, if the samples add these shifts to it."""

    def excess(margin: float) -> float:
        return float(entropic_risk(expit(-margin - shifts), theta)) - tau - OPTIONS.loss_error

    if excess(0) <= 0:
        return 0.0
    return FAR if excess(FAR) >= 0 else brentq(excess, 0, FAR)


def add_risk(program: Program, one: Problem, demand: Demand, totals: Sequence[Total]) -> None:
    """Add the rows that a risk below τ implies for the variants' totals.

    The risk is below τ exactly where the weighted penalties (see `_weighted_penalty`) add up to less than 1.

    A penalty falls as the total rises, but is not convex. Lines that stay below it, over the range that the
    variant's total can take, stand in for it. By Jensen's inequality that bounds the mean total too.
    """
    mean = Sum()
    for (model, weight), total in zip(demand.variants, totals, strict=True):
        if not total.high - total.low < OPTIONS.endless:
            continue
        totals_at = np.linspace(total.low, total.high, OPTIONS.penalty_points)
        penalties = _weighted_penalty(one, model, weight, totals_at)
        # One variant alone must not use up more than the whole allowance.
        first = min(max(int((penalties > 1).sum()) - 1, 0), len(totals_at) - 2)
        totals_at, penalties = totals_at[first:], penalties[first:].clip(max=2)
        width = totals_at[-1] - totals_at[0]
        share, part = program.variable(), program.variable()
        program.require(total.value - share * width, low=totals_at[0])
        for slope, intercept in _lines_below(penalties):
            program.require(part - share * slope, low=intercept)
        mean.add(part)
    program.require(mean, high=1)


def _weighted_penalty(one: Problem, model: Model, weight: float, totals: Array) -> Array:
    """Return `weight · (exp(θ · loss) − 1) / (exp(θ · τ) − 1)` at a variant's totals, without overflow."""
    assert model.additive
    theta, tau = one.source.theta, one.tau[0]
    scores = model.decision.score_at(model.additive.logit_at(totals))
    losses = (one.decision.loss(scores) - OPTIONS.loss_error).clip(min=0)
    growth = np.exp(np.minimum(theta * (losses - tau), 700))
    return weight * growth * np.expm1(-theta * losses) / np.expm1(-theta * tau)


def _lines_below(heights: Array) -> list[tuple[float, float]]:
    """Return slopes and intercepts of lines below a falling function that has these heights from 0 to 1."""
    places = np.linspace(0, 1, len(heights))
    # Between two places the function is at least as high as at the second.
    places, heights = places[:-1], heights[1:]
    steepest = ((heights[1:] - heights[0]) / places[1:]).min(initial=0)
    slopes = steepest * np.geomspace(*OPTIONS.penalty_slopes)
    return [(slope, float((heights - slope * places).min())) for slope in [*slopes.tolist(), 0.0]]


def worst_positions(one: Problem, choices: Sequence[Choice], trees: FlatTrees, base: Array) -> list[Array]:
    """Return, for each bin of each feature, the position within the tolerance that has the lowest total.

    The other features are held at `base`.

    It is counted from the bin's near end, since the tolerance of any other value in the bin reaches further.
    On a scorecard the features do not interact, so these positions are the worst from anywhere. A feature
    that ages, or that another is derived from, stays where it is.
    """
    schema, positions = one.schema, [choice.bins.near for choice in choices]
    is_free = schema.is_own_number & (one.origin[0] == one.baseline[0])
    is_free[schema.underlying(np.flatnonzero(schema.is_derived).tolist())] = False
    for column in np.flatnonzero(is_free).tolist():
        near = positions[column]
        far = tolerated(one, along(one.origin[0], column, near))[:, column]
        tried = np.concatenate([near, far, trees.bins.thresholds(column)])
        tried = np.unique(np.ceil(tried) if schema.is_integer[column] else tried)
        totals = trees.totals(along(base, column, tried))
        is_between = (np.minimum(near, far)[:, None] <= tried) & (tried <= np.maximum(near, far)[:, None])
        worst = tried[np.where(is_between, totals, np.inf).argmin(1)]
        positions[column] = np.where(is_between.any(1), worst, near)
    return positions
