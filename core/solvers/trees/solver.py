"""The tree solver: run the compiled search, and confirm its point as verification will."""

import math
import time
from functools import cache, lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, logit, ndtri

from core.arrays import Array
from core.models.trees.flat_trees import Bins, FlatTrees
from core.models.trees.packing import pack
from core.models.trees.shapley import TreeShapley
from core.models.trees.walk import find_leaves
from core.models.worst_case.trees import count_above, lowest_totals
from core.problem.problem import Problem
from core.risk.entropic import risk_margin
from core.risk.source import RiskSource
from core.solvers.solver import Solution, Solver
from core.solvers.trees.arrays import FEATURE, Space, Target
from core.solvers.trees.encoding import TreeEncoding
from core.solvers.trees.options import OPTIONS, THOROUGH, TreeOptions
from core.solvers.trees.rules import FORMULA, TERM, Formulas
from core.solvers.trees.search import search

# In logits, how far a total on the flat trees may lie from onnxruntime's.
SLACK = 1e-6

_encodings: WeakKeyDictionary[RiskSource, dict[bool, TreeEncoding]] = WeakKeyDictionary()


def has_flat_trees(problem: Problem) -> bool:
    """Return whether every model that counts at the problem's τ has flat trees."""
    is_closest = problem.source.trees is None and (problem.tau == 1).all()
    return (problem.model.stacked_trees if is_closest else problem.source.trees) is not None


class TreeSolver(Solver):
    """The solver for models with flat trees. The package's docstring describes its method.

    The `backup` takes over where verification refuses every point that passes on the flat trees.
    """

    def __init__(self, backup: Solver) -> None:
        self._backup = backup

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        solution = Solution.empty(problem)
        for row in range(len(problem)):
            one, hint = problem.among([row]), None if start is None else start[[row]]
            starts = one.origin[:0] if hint is None else hint[one.without("max_cost").is_feasible(hint)]
            passing, refused = _search(one, starts, OPTIONS)
            if not (passing or refused) and _is_noisy(one) and not one.clock.expired():
                passing, refused = _search(one, starts, THOROUGH)
            best = passing[0] if len(passing) == 1 else one.cheapest(passing)
            if best is None and refused and not one.clock.expired():
                best = self._backup.solve(one, hint).point()
            if best is not None and (one.settings.max_cost is None or one.is_feasible(best[None])[0]):
                solution.accept(row, best)
        return solution


def _is_noisy(one: Problem) -> bool:
    return bool(one.tau[0] < 1 and one.source.has_noise)


def _search(one: Problem, starts: Array, options: TreeOptions) -> tuple[list[Array], bool]:
    """Return the points found that will pass verification, and whether one was found that will not.

    The search runs again with a corrected target while a real margin is short or, under noise, large. The
    difference between the margins is all that it learns from the checking samples.
    """
    target = _target(one, options)
    has_risk, is_noisy = len(target.offsets) > 0, len(target.offsets) > 1
    trees = one.source.trees if has_risk else one.model.stacked_trees
    assert trees
    encodings = _encodings.setdefault(one.source, {})
    if has_risk not in encodings:
        encodings[has_risk] = TreeEncoding(one.model, trees.bins)
    space, formulas = encodings[has_risk].space(one, 0), encodings[has_risk].formulas
    if is_noisy or len(formulas.entries):
        options = options._replace(patience=options.noisy_patience if is_noisy else options.linked_patience)
    passing, refused = list[Array](), False
    for _ in range(options.corrections):
        point, flat_approval, flat_risk, is_late = search(
            trees,
            space,
            formulas,
            target,
            one.origin[0],
            starts,
            one.clock.deadline - time.monotonic(),
            options,
        )
        is_late = is_late and one.clock.expired()
        if flat_approval < 0:
            break
        starts = point[None]
        approval, risk = _margins(one, starts)
        if min(approval, risk) >= 0 and not all(r.holds(starts, one.baseline)[0] for r in one.schema.rules):
            # The compiled search does not know this rule as verification does, so no other target helps.
            return passing, True
        if is_passing := min(approval, risk) >= 0:
            passing.append(point)
        refused |= not is_passing
        if is_late or (is_passing and (not is_noisy or risk < options.tight_margin or len(passing) > 1)):
            break
        if approval < 0 or (risk < 0 and not has_risk):
            # Rounding goes against a value that lies on a threshold, or a rule fails within the tolerance.
            step = flat_approval + min(-min(approval, risk) / 2, options.largest_step) + SLACK
            target = target._replace(total=target.total + step * (1 if trees.is_logit[0] else 0.25))
        if is_noisy or (risk < 0 and has_risk):
            correction = risk - flat_risk - (options.tight_margin / 3 if is_noisy else SLACK)
            target = target._replace(tau=float(expit(logit(target.tau) + correction)))
        options = options._replace(
            centers=options.correcting_centers if passing else options.centers, seeds=0
        )
    return passing, refused


def _margins(one: Problem, points: Array) -> tuple[float, float]:
    """Return the approval margin and the risk margin that verification will find at one point."""
    approval = float(one.with_tau(1).margin(points)[0])
    if one.tau[0] == 1:
        return approval, math.inf
    return approval, float(risk_margin(one.evaluator.evaluate(points).risk, one.tau)[0])


def _target(one: Problem, options: TreeOptions) -> Target:
    """Return what a point has to reach on the flat trees, for the problem's source of risk and its τ."""
    source, decision, tau = one.source, one.decision, float(one.tau[0])
    needed, offsets, weights = decision.cutoff_logit + decision.clearance - SLACK, one.origin[:0], np.ones(1)
    quantiles = np.zeros_like(one.origin)
    if tau < 1 and (loss := source.equivalent_loss(one.tau)) is not None:
        # Such a risk only limits the live model's loss, which is the same as a stricter cutoff. That cutoff
        # does not hold within the tolerance or after aging, so there the loss stays a test of its own.
        tau = float(loss[0])
        if one.settings.tolerance or one.months[0]:
            offsets = np.zeros_like(one.origin)
        else:
            needed = max(needed, decision.cutoff_logit - logit(tau) + SLACK)
    elif _is_noisy(one):
        offsets = source.search_offsets(options.margin_samples)
        weights = source.weights / len(offsets)
        quantiles = source.noise * _latin_hypercube(options.quantiles, len(one.schema))
    elif tau < 1:
        offsets, weights = np.zeros_like(one.origin), source.weights
    assert one.model.stacked_trees
    total = needed if one.model.stacked_trees.is_logit[0] else expit(needed)
    tolerance = float(one.settings.tolerance or 0)
    return Target(
        float(total), tolerance, decision.cutoff_logit, float(source.theta), tau, offsets, quantiles, weights
    )


@lru_cache(16)
def _latin_hypercube(count: int, width: int) -> Array:
    """Return `[count, width]` evenly spaced quantiles of the standard normal, shuffled in each column."""
    table = np.repeat(ndtri((np.arange(count) + 0.5) / count)[:, None], width, axis=1)
    return np.ascontiguousarray(np.random.default_rng(0).permuted(table, axis=0))


def _one_leaf() -> FlatTrees:
    node, point = np.zeros(1, np.intp), np.zeros(1)
    return FlatTrees(Bins.at([point]), node, node, node, node, node, point, node, 0.0, True)


@cache
def warm_up_scores() -> None:
    """Compile the scores, bounds and reasons of trees, or load them from disk, by running them on a leaf."""
    trees, points = pack(_one_leaf()), np.zeros((1, 1))
    node = np.zeros(1, np.intp)
    find_leaves(node[None], node, node, *[node] * 6)
    trees.logits(points)
    trees.logits(points.repeat(2, 0))
    lowest_totals(trees, points, points)
    count_above(trees, points, points, 0.0)
    TreeShapley(_one_leaf(), 0, points, np.zeros(1, np.intp)).sums(points[0], points[None] == 0)


@cache
def warm_up() -> None:
    """Do the same for the search."""
    point, points = np.zeros(1), np.zeros((1, 1))
    space = Space(np.zeros(1, FEATURE), point, np.zeros((0, 2)), 1, False, 1)
    formulas = Formulas(np.zeros(0, FORMULA), np.zeros(0, TERM), point, 0)
    target = Target(1.0, 0.0, 0.0, 1.0, 1.0, points, points, point)
    search(pack(_one_leaf()), space, formulas, target, point, points, 0.0, OPTIONS)
