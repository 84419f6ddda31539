"""The compiled forms of constraints, rules and margins, against their definitions in Python.

`tests/core/test_compiled.py` does the same for the gradient solver's networks, step and smooth margin.
"""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from scipy.special import logit

from core.compiling import compiled
from core.problem import grid
from core.problem.tolerance import tolerated
from core.risk.entropic import risk_margin
from core.risk.variants import Variants
from core.solvers.trees.arrays import Target
from core.solvers.trees.encoding import TreeEncoding
from core.solvers.trees.margins import furthest, margin_of_totals, noisy_points
from core.solvers.trees.moves import cost, snap
from core.solvers.trees.rules import derive, excess
from tests.core import oracle
from tests.core.solvers import small_problems as small


# Python cannot call the tree solver's kernels, so these two functions do.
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
