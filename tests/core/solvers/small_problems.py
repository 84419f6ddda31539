"""Seeded problems on a grid of 51,840 points, which brute force can solve."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from core.features.schema import Schema, derived_values
from core.models.model import Model
from core.models.onnx.inputs import matrix
from core.problem.evaluator import Evaluator
from core.problem.limits import FeatureLimits
from core.problem.problem import Problem
from core.risk.neighborhood import Neighborhood
from core.settings import Settings
from core.solvers.black_box.solver import BlackBoxSolver
from tests.core import exporters

FEATURES = [
    {"name": "accounts", "kind": "integer", "min": 0, "max": 9},
    {"name": "debt", "min": 0, "max": 2000, "step": 250},
    {"name": "late", "kind": "integer", "min": 0, "max": 5, "weight": 2, "special_values": [3]},
    {"name": "grade", "kind": "ordinal", "values": [1, 2, 5, 9], "change": "increase"},
    {"name": "housing", "kind": "category", "values": ["rent", "own", "family", "other"], "weight": 0.4},
    {"name": "income", "min": 0.1, "max": 0.6, "step": 0.1, "model_input": False},
    {"name": "burden", "derived": {"ratio": ["debt", "income"]}, "min": 0, "max": 12_000},
]
AXES = [range(10), range(0, 2001, 250), range(6), range(4), range(4), np.arange(1, 7) / 10, [0]]
RULES = [
    {"kind": "linear", "terms": {"late": 1, "accounts": -1}, "max": 0},
    {"kind": "linear", "terms": {"grade": 1, "accounts": 1}, "max": 11},
    {"kind": "linear_change", "terms": {"debt": 1, "income": 2500}, "min": -250},
    {"kind": "linear_change", "terms": {"accounts": 1, "late": 1}, "min": 0, "max": 0},
    {"kind": "linear", "terms": {"burden": 1, "accounts": 500}, "min": 3000},
    {"kind": "implies", "when": {"housing": {"values": ["own"]}}, "then": {"debt": {"min": 1000}}},
    {"kind": "implies", "when": {"income": {"min": 0.4}}, "then": {"grade": {"min": 5}, "late": {"max": 2}}},
    {"kind": "implies", "when": {"accounts": {"min": 7}}, "then": {"housing": {"values": ["own", "other"]}}},
]
KINDS = ["xgboost", "forest", "tree", "logistic", "mlp"]


class Case(NamedTuple):
    problem: Problem
    # The least cost of an approved and permitted point, or None where there is none.
    optimum: float | None


def request(model, origin, source=None, **settings):
    """One applicant's problem, at τ = 1 unless the settings say otherwise, with no deadline."""
    settings = Settings.from_json({"tau": 1, "timeout_ms": None, **settings})
    evaluator = Evaluator(source(settings) if source else Neighborhood(model, settings))
    return Problem(FeatureLimits(model.schema, settings), np.array([origin], dtype=float), evaluator, np.inf)


def search(problem, start=None):
    return BlackBoxSolver().solve(problem, None if start is None else start[None]).point()


@cache
def grid():
    points = np.array(list(itertools.product(*AXES)), dtype=float)
    points[:, -1] = derived_values(Schema.from_json(FEATURES).derivations[0], points)
    return points


@cache
def scored(kind):
    """A model file, and its score at every point of the grid."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from xgboost import XGBClassifier

    schema, random = Schema.from_json(FEATURES), np.random.default_rng(0)
    points = random.choice(grid(), 1500)
    accounts, debt, late, grade, housing, _, burden = points.T
    merit = 0.3 * accounts - 0.6 * late + 0.5 * grade - burden / 3000 + np.sin(accounts + debt / 400)
    merit += (housing == 1) * (1 + (late < 2)) - (housing == 2) * grade / 2
    inputs, labels = matrix(schema, points).astype(np.float32), (merit > random.logistic(size=1500) / 2) * 1
    if kind == "xgboost":
        booster = XGBClassifier(n_estimators=30, max_depth=4, n_jobs=1).fit(inputs, labels)
        content = exporters.export_xgboost(booster, inputs.shape[1])
    else:
        fitted = make_pipeline(StandardScaler(), exporters.estimator(kind)).fit(inputs, labels)
        content = exporters.export_sklearn(fitted, inputs)
    return content, Model(content, schema, "1").probability(grid())


def case(kind, seed):
    random, (content, scores) = np.random.default_rng(seed), scored(kind)
    rules = [rule for rule in RULES if random.random() < 0.25]
    model = Model(content, Schema.from_json(FEATURES, rules), "1", cutoff=random.choice([0.3, 0.57, 0.81]))
    problem = request(
        model,
        random.choice(grid()[scores < model.cutoff - 1e-4]),
        norm=str(random.choice(["l1", "l1", "l2", "linf"])),
        max_changes=random.choice([None, None, 1, 2, 3]),
        max_cost=random.choice([None, None, 0.3, 0.8]),
        constraints={f["name"]: {"change": "none"} for f in FEATURES[:-1] if random.random() < 0.15},
    )
    approved = grid()[scores >= model.cutoff]
    costs = problem.cost(approved[problem.is_feasible(approved)])
    return Case(problem, costs.min() if len(costs) else None)
