"""The compiled forms of constraints, rules and margins, against their definitions in Python.

`tests/core/test_compiled.py` does the same for the gradient solver's networks, step and smooth margin.
"""

import itertools
import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy.special import logit

from core.compiling import compiled
from core.models.onnx.cuts import along
from core.models.trees.stacked_trees import find_bins
from core.problem import grid
from core.problem.tolerance import tolerated
from core.risk.entropic import risk_margin
from core.risk.variants import Variants
from core.solvers.gradient import line_search, relaxation
from core.solvers.gradient import solver as gradient_solver
from core.solvers.trees.arrays import FEATURE, Space, Target
from core.solvers.trees.changes import add_changes
from core.solvers.trees.encoding import TreeEncoding
from core.solvers.trees.knapsack import ITEM, make_plan
from core.solvers.trees.margins import furthest, live_total, margin_of_totals, noisy_points
from core.solvers.trees.moves import cost, snap
from core.solvers.trees.rules import derive, excess
from tests.core import oracle
from tests.core.solvers import small_problems as small


# Python cannot call the tree solver's kernels, so these functions do.
@compiled
def constraint_kernels(space, formulas, origin, point, tolerance):
    derive(formulas, point, origin)
    excesses, ends = np.zeros(len(formulas.entries)), np.empty((3, len(point)))
    for number in range(formulas.derivations, len(excesses)):
        excesses[number] = excess(formulas, number, space.features, point)
    for column in range(len(point)):
        feature = space.features[column]
        ends[0, column] = furthest(feature, point[column], tolerance)
        ends[1, column] = snap(feature, space.barred, point[column] + 0.03, 1.0)
        ends[2, column] = snap(feature, space.barred, point[column] - 0.03, -1.0)
    return excesses, cost(space, point), ends


@compiled
def risk_kernels(space, formulas, point, totals, is_logit, target):
    noisy = noisy_points(space.features, formulas, point, target.offsets)
    return noisy, margin_of_totals(totals, is_logit, target, 0.0)


@compiled
def total_kernels(trees, space, formulas, target, point, reach):
    changes = np.zeros(len(trees.edges) + 1)
    add_changes(trees, find_bins(trees, point), np.ones(1), reach, changes)
    return live_total(trees, space.features, formulas, target, point), changes


@compiled
def knapsack_kernel(space, items, center, lacking):
    return make_plan(space, items, center, lacking, np.inf, False, -1, 0.0)


def encoded(problem):
    encoding = TreeEncoding(problem.model, problem.model.stacked_trees.bins)
    return encoding.space(problem, 0), encoding.formulas


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_the_tree_solvers_rules_cost_and_grid_are_those_of_the_constraints(norm):
    model, random = small.registered("card", small.RULES, small.POLICY), np.random.default_rng(0)
    schema, seen = model.schema, []
    for origin in small.declined("card", 8):
        problem = small.request(model, origin, norm=norm, tolerance=0.5)
        space, formulas = encoded(problem)
        for point in problem.snap(random.choice(small.grid(), 25)):
            stale = np.where(schema.is_derived, -1, point)
            excesses, powered, ends = constraint_kernels(space, formulas, origin, stale, 0.5)
            assert stale == pytest.approx(point)
            seen.append([rule.holds(point, origin) for rule in schema.rules])
            assert (excesses[-len(schema.rules) :] == 0).tolist() == seen[-1]
            assert powered == pytest.approx(problem.cost(point[None])[0] ** problem.norm.power)
            # The compiled tolerance does not stop short of a special value, which only makes it stricter.
            plain = schema.is_own_number & [not feature.special_values for feature in schema.features]
            assert ends[0, plain] == pytest.approx(tolerated(problem, point[None])[0, plain])
            for end, toward in ((ends[1], 1), (ends[2], -1)):
                expected = problem.snap(point[None] + 0.03 * toward, toward)[0]
                assert end[~schema.is_derived] == pytest.approx(expected[~schema.is_derived])
    assert np.any(seen, 0).all() and not np.all(seen, 0).any()


@pytest.mark.parametrize("theta", [1e-3, 1.0, 300.0])
@pytest.mark.parametrize("has_variants", [False, True])
def test_the_tree_solvers_noise_and_risk_are_those_of_the_source(theta, has_variants):
    model, *others = (small.registered("native_lightgbm", seed=seed) for seed in range(3))
    hedged = partial(Variants, model, list(zip(others, (2, 5), strict=True))) if has_variants else None
    for point in small.declined("native_lightgbm", 5):
        problem = small.request(model, point, hedged, tau=0.3, theta=theta, samples=30)
        source, offsets = problem.source, problem.source.offsets
        expected, weights = source.around(point[None], offsets)[0], source.weights / len(offsets)
        totals = np.column_stack([each.decision.logit(each.predict(expected)) for each in source.models])
        target = Target(0.0, 0.0, model.decision.cutoff_logit, theta, 0.3, offsets, offsets, weights)
        noisy, margin = risk_kernels(*encoded(problem), point, totals, np.ones(len(weights), bool), target)
        assert noisy == pytest.approx(expected, nan_ok=True)
        assert margin == pytest.approx(logit(0.3) - logit(source.risk(point[None])[0]), abs=1e-4)


def test_the_tree_solvers_total_and_the_gains_of_single_moves_are_those_of_onnxruntime():
    model = small.registered("native_lightgbm")
    trees, bins = model.stacked_trees, model.stacked_trees.bins
    reach = np.column_stack([-bins.starts[1:] + 1, bins.starts[:-1]]).ravel()
    for point in small.declined("native_lightgbm", 5):
        target = Target(0.0, 0.0, 0.0, 1.0, 1.0, point[None], point[None], np.ones(1))
        total, changes = total_kernels(trees, *encoded(small.request(model, point)), target, point, reach)
        assert total == pytest.approx(logit(model.probability(point[None]))[0], abs=1e-6)
        assert changes.any()
        for column in np.flatnonzero(~np.isnan(point) & (np.diff(bins.starts) > 2)):
            moved = along(point, column, bins.thresholds(column))
            gains = changes.cumsum()[bins.of(moved)[:, column]]
            assert gains == pytest.approx(logit(model.probability(moved)) - total, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_the_knapsack_finds_a_plan_whenever_one_exists_and_none_of_its_moves_can_shrink(seed):
    random, features = np.random.default_rng(seed), np.zeros(3, FEATURE)
    features["unit_cost"] = random.uniform(0.5, 2, 3)
    space = Space(features, np.zeros(0), np.zeros((0, 2)), 1, False, 3)
    gains = np.pad(random.random((3, 3)).cumsum(1), ((0, 0), (1, 0)))
    moves = itertools.product(range(3), range(4))
    items = np.array([(c, p, p * features["unit_cost"][c], gains[c, p]) for c, p in moves], ITEM)
    for lacking in gains[:, -1].sum() * np.array([0.1, 0.5, 0.9, 1.1]):
        point, is_enough = knapsack_kernel(space, items, np.zeros(3), lacking)
        chosen = point.astype(int)
        gained = gains[range(3), chosen]
        assert is_enough == (gained.sum() >= lacking) == (gains[:, -1].sum() >= lacking)
        shrunk = gained.sum() - gained + gains[range(3), chosen - 1]
        assert (shrunk[chosen > 0] < lacking).all()


def test_the_gradient_solvers_kernels_are_their_formulas():
    random = np.random.default_rng(0)
    origin, gradient = random.normal(size=(2, 6, 5))
    moves, step = random.normal(size=(6, 5)) * (np.arange(5) > 0), np.full((6, 5), 0.1)
    points, sizes = origin + moves, np.abs(moves)

    lines, searches = line_search._lines(points, gradient, origin, origin - 9, origin + 9, step)
    assert lines == pytest.approx(moves) and searches["gain"] == pytest.approx((moves * gradient).sum(1))

    shares = gradient_solver._rounding_shares(points, gradient, origin, origin - 1, origin + 1, step)
    rounding = np.maximum(step / 2, np.minimum(sizes, 1 - sizes)) * (sizes > 0)
    assert shares == pytest.approx((rounding * np.abs(gradient)).sum(1) / np.abs(moves * gradient).sum(1))

    offset, variables, box = origin[:, 0], random.random(5), (np.full(6, -1.0), np.ones(6))
    vector = relaxation._vector(offset, moves, variables, *box)
    assert vector == pytest.approx((offset + moves @ variables).clip(-1, 1))

    # Three numbers, two marks and a derived feature, then one more row.
    entries, efforts = np.split(np.arange(6), [3, 5]), random.random(3)
    ends = relaxation._ends(*box, offset, offset / 2, *entries, efforts, 2.0, np.array([[-np.inf], [4]]))
    for found, sign, spare, row in zip(ends, (-1, 1), (0, 1e30), (-1e30, 4), strict=True):
        rises, falls = (np.maximum(sign - way * offset[:3], 0) * efforts / 2 for way in (1, -1))
        assert found == pytest.approx([*rises, *falls, sign, sign, spare, spare, sign - offset[5] / 2, row])


def test_the_line_search_ends_just_past_the_root_of_a_margin():
    roots, ones = np.array([-0.4, 0.05, 0.7]), np.ones((3, 1))
    _, searches = line_search._lines(ones, ones, 0 * ones, -9 * ones, 9 * ones, 0 * ones)
    for attempt in range(6):
        line_search._advance(searches, np.expm1(searches["at"] - roots), attempt, 1e-4, 0.1)
    assert (searches["past"] >= roots).all() and searches["past"] == pytest.approx(roots, abs=0.01)


def test_the_risk_margin_is_a_difference_of_logits():
    risks = np.linspace(0.01, 0.99, 50)
    assert risk_margin(risks, 0.3) == pytest.approx(logit(0.3) - logit(risks))
    assert risk_margin(0.3, 0.3) < 0 and risk_margin(1.0, 1.0) == np.inf


@pytest.mark.parametrize(("toward", "rounding"), [(1, math.ceil), (-1, math.floor), (0, round)])
@pytest.mark.parametrize("step", [Fraction(1, 10), Fraction(7, 4), Fraction(250)])
def test_rounding_to_a_grid_is_that_of_exact_fractions(toward, rounding, step):
    values = [Fraction(number, 7) * step for number in range(-50, 50)]
    found = grid.rounded(np.array(values, dtype=float), toward, *map(float, step.as_integer_ratio()))
    assert found.tolist() == [float(rounding(value / step) * step) for value in values]


def test_the_compiled_limits_and_efforts_are_those_that_the_api_describes():
    model, random = small.registered("card"), np.random.default_rng(1)
    own = [feature for feature in small.FEATURES if "derived" not in feature]
    for origin in small.declined("card", 5):
        problem, before = small.request(model, origin), model.schema.row(origin)
        points = random.choice(small.grid()[~np.isnan(small.grid()[:, 0])], 200)
        points[::4, 1] += 100
        points = problem.complete(np.where(random.random(points.shape) < 0.5, points, origin))
        points = points[points[:, 7] <= 12_000]
        rows = [model.schema.row(point) for point in points]
        is_allowed = [not oracle.faults(own, [], before, row, {}) for row in rows]
        assert problem.is_feasible(points).tolist() == is_allowed and 0 < np.mean(is_allowed) < 1
        assert problem.cost(points) == pytest.approx([oracle.cost(own, before, row, {}) for row in rows])
        snapped = map(model.schema.row, problem.snap(points))
        assert not any(oracle.faults(own, [], before, row, {}) for row in snapped)
