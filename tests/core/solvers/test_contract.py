"""What every solver owes, with every source of risk and every kind of rule, against brute force.

A new solver, source or kind of rule gets one entry in `SOLVERS`, `SOURCES` or `RULE_KINDS`.
"""

from dataclasses import FrozenInstanceError
from functools import cache, partial

import numpy as np
import pytest

from core.risk.closed_forms import TruncatedGaussian, Uniform
from core.risk.neighborhood import Neighborhood
from core.risk.variants import Variants
from core.search import BLACK_BOX, GRADIENT, LEVERS, TREES, solve, solve_robustly, solver_for
from core.solvers.exact.rounding import is_proved
from core.solvers.exact.solver import ExactSolver
from core.solvers.stepwise import StepwiseSolver
from core.solvers.trees.encoding import TreeEncoding
from tests.core import oracle
from tests.core.solvers import small_problems as small

TAU, THETA = 0.42, 2.0
EXACT = ExactSolver(solve, solve_robustly)
STEPWISE = StepwiseSolver(lambda one, start: solve(one.with_tau(1), start).point())
# Each solver, the kinds of model that it takes in turn, and how far above the optimum its mean cost may be.
SOLVERS = {
    "gradient": (GRADIENT, ["logistic", "mlp"], 1.02),
    "trees": (TREES, ["native_xgboost", "native_lightgbm", "card"], 1.001),
    "black_box": (BLACK_BOX, ["native_lightgbm", "mlp", "card"], 1.01),
    "levers": (LEVERS, ["native_xgboost", "logistic", "card", "mlp"], 1.01),
    # The exact solver owes the optimum only where its bound proves it.
    "exact": (EXACT, ["card", "logistic", "native_xgboost"], 1.001),
    # The paper's walk ignores cost.
    "stepwise": (STEPWISE, ["logistic", "mlp"], None),
}
SOURCES = {
    "neighborhood": lambda kind, model: partial(Neighborhood, model),
    "variants": lambda kind, model: partial(
        Variants, model, [(small.registered(kind, seed=seed), seed) for seed in (1, 2)]
    ),
    "uniform": lambda kind, model: partial(Uniform, model),
    "truncated_gaussian": lambda kind, model: partial(TruncatedGaussian, model),
}
RULE_KINDS = {
    **{
        kind: {"rules": [rule for rule in small.RULES if rule["kind"] == kind]}
        for kind in ("linear", "linear_change", "implies")
    },
    "policy": {"policy": small.POLICY[::3]},
}


@cache
def restricted(kind, rule_kind):
    """A model with rules of one kind, an applicant whose closest plan they forbid, and the plans left."""
    model, approved = small.registered(kind, **RULE_KINDS[rule_kind]), small.grid()[small.passing(kind)]
    for origin in small.declined(kind, 100):
        problem, free = small.request(model, origin), small.request(small.registered(kind), origin)
        points = approved[approved[:, 3] == origin[3]]  # The years are frozen.
        closest, points = small.optimum(free, points), points[problem.is_feasible(points)]
        if len(points) > 100 and problem.cost(points).min() > closest + 1e-9:
            return model, origin, points[np.argsort(problem.cost(points), kind="stable")]
    raise AssertionError("These rules restrict nobody.")


def risks(source, points):
    """The entropic risk by its definition, from onnxruntime's scores."""
    if source.equivalent_loss(np.array([TAU])) is not None:
        return source.risk(points)
    noisy = source.around(points, source.offsets).reshape(-1, points.shape[1])
    terms = [np.exp(THETA * source.decision.loss(model.predict(noisy))) for model in source.models]
    return np.log((source.weights @ terms).reshape(len(points), -1).mean(1)) / THETA


def first_robust(problem, points):
    """The first of the points whose risk is below τ, as a `[1, F]` array."""
    for block in np.array_split(points, len(points) // 50):
        if len(robust := block[risks(problem.source, block) < TAU]):
            return robust[:1]
    raise AssertionError("No plan is robust.")


def assert_approved_and_allowed(problem, point, rule_kind):
    schema, features = problem.schema, {feature["name"]: feature for feature in small.FEATURES}
    before, after = schema.row(problem.baseline[0]), schema.row(point)
    assert problem.is_feasible(point[None])[0]
    assert problem.decision.approves(problem.model.score(point[None]), point[None])[0]
    assert not any(oracle.breaks(r, features, before, after) for r in RULE_KINDS[rule_kind].get("rules", ()))


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_keeps_every_kind_of_rule_and_comes_near_the_optimum(name, source):
    (solver, kinds, allowed), ratios = SOLVERS[name], []
    for turn, rule_kind in enumerate(RULE_KINDS, list(SOURCES).index(source)):
        kind = kinds[turn % len(kinds)]
        model, origin, points = restricted(kind, rule_kind)
        settings = {"tau": TAU, "theta": THETA, "sigma": 0.03, "samples": 40, "spread": 0.1, "prove": True}
        problem = small.request(model, origin, SOURCES[source](kind, model), **settings)
        best = problem.cost(first_robust(problem, points))[0]
        # The exact solver improves on a known plan, so it gets the dearest one.
        with np.errstate(all="ignore"):
            solution = solver.solve(problem, first_robust(problem, points[::-1]) if solver is EXACT else None)
        assert solution.found[0] and solution.lower_bounds[0] <= best
        assert_approved_and_allowed(problem, solution.points[0], rule_kind)
        if allowed:
            assert risks(problem.source, solution.points)[0] < TAU
            if solver is not EXACT or is_proved(problem, solution.points[0], solution.lower_bounds[0]):
                ratios.append(problem.cost(solution.points)[0] / best)
    assert not allowed or 1 - 1e-9 <= min(ratios) <= np.mean(ratios) + 1e-9 <= allowed


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ["levers", "black_box"])
def test_a_solver_that_takes_followers_keeps_their_formulas_and_every_kind_of_rule(name, source):
    (solver, kinds, allowed), ratios = SOLVERS[name], []
    for turn, rule_kind in enumerate(RULE_KINDS, list(SOURCES).index(source)):
        kind = kinds[turn % len(kinds)]
        _, origin, points = restricted(kind, rule_kind)
        model = small.registered(kind, **RULE_KINDS[rule_kind], features=small.FOLLOWING)
        settings = {"tau": TAU, "theta": THETA, "sigma": 0.03, "samples": 40, "spread": 0.1}
        problem = small.request(model, origin, SOURCES[source](kind, model), **settings)
        with np.errstate(all="ignore"):
            point = solver.solve(problem).point()
        row = model.schema.row(point)
        assert row["burden"] == pytest.approx(row["debt"] / row["income"])
        assert_approved_and_allowed(problem, point, rule_kind)
        assert risks(problem.source, point[None])[0] < TAU
        ratios.append(problem.cost(point[None])[0] / problem.cost(first_robust(problem, points))[0])
    assert 1 - 1e-9 <= min(ratios) <= np.mean(ratios) + 1e-9 <= allowed


@pytest.mark.parametrize("name", SOLVERS)
def test_a_solver_repeats_itself_and_stays_sound_without_time(name):
    solver, kinds, _ = SOLVERS[name]
    model, origin, points = restricted(kinds[0], "implies")
    problem = small.request(model, origin, tau=TAU, sigma=0.03, samples=40)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(solver.solve(problem).points, solver.solve(problem).points)
        late = problem.with_clock(problem.clock.until(0))
        point = solver.solve(late, points[-1:]).point()
    assert late.clock.timed_out[0] and not problem.clock.timed_out[0]
    if point is not None:
        assert_approved_and_allowed(problem, point, "implies")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *(("trees", kind) for kind in ("xgboost", "native_xgboost", "native_lightgbm", "forest", "card")),
        *(("black_box", kind) for kind in ("xgboost", "mlp")),
        *(("gradient", kind) for kind in ("logistic", "mlp")),
    ],
)
def test_under_random_limits_the_closest_counterfactual_is_found_where_there_is_one(name, kind):
    (solver, _, allowed), ratios = SOLVERS[name], []
    for problem, best in small.random_cases(kind, 8):
        # Where the gradient leads nowhere, the search falls back on another solver.
        with np.errstate(all="ignore"):
            point = (solve if solver is GRADIENT else solver.solve)(problem).point()
        assert solver in (solver_for(problem), BLACK_BOX) and (point is None) == (best is None)
        if point is not None:
            assert problem.is_feasible(point[None])[0] and problem.passes(point)
            ratios.append(problem.cost(point[None])[0] / best)
    assert 1 - 1e-9 <= min(ratios) <= np.mean(ratios) + 1e-9 <= allowed


def test_a_problem_cannot_be_changed():
    problem = small.request(small.registered("card"), small.declined("card", 1)[0])
    with pytest.raises(FrozenInstanceError):
        problem.tau = np.zeros(1)


def test_the_black_box_takes_over_where_the_compiled_search_does_not_know_a_rule(monkeypatch):
    model, origin, _ = restricted("card", "linear_change")
    free = small.registered("card")
    monkeypatch.setattr("core.solvers.trees.solver.TreeEncoding", lambda _, bins: TreeEncoding(free, bins))
    problem = small.request(model, origin)
    point = TREES.solve(problem).point()
    assert_approved_and_allowed(problem, point, "linear_change")
