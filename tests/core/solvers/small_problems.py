"""Seeded problems on a grid of 45,360 points, which brute force can solve by scoring every point."""

import itertools
import json
from functools import cache

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from core import Model, Schema, Settings
from core.models.onnx.inputs import matrix
from core.problem.clock import TimeLimit
from core.problem.limits import FeatureLimits
from core.problem.problem import Problem
from core.risk.neighborhood import Neighborhood
from core.search import BLACK_BOX
from tests.core import exporters

FEATURES = [
    {"name": "accounts", "kind": "integer", "min": 0, "max": 7, "nullable": True, "if_missing": "ask"},
    {"name": "debt", "min": 0, "max": 1500, "step": 250, "per_month": 125},
    {"name": "late", "kind": "integer", "min": 0, "max": 4, "weight": 2, "special_values": [3]},
    {"name": "years", "kind": "integer", "min": 0, "max": 3, "change": "none", "ages_by": 0.25},
    {"name": "grade", "kind": "ordinal", "values": [1, 2, 5], "change": "increase", "encoding": "value"},
    {"name": "housing", "kind": "category", "values": ["rent", "own", "family"], "weight": 0.4},
    {"name": "income", "min": 0.1, "max": 0.4, "step": 0.1, "model_input": False},
    {"name": "burden", "derived": {"ratio": ["debt", "income"]}, "min": 0, "max": 12_000},
    {"name": "load", "derived": {"product": ["debt", "income"]}, "model_input": False},
    {"name": "spare", "derived": {"linear": {"income": 5000, "debt": -1}}, "model_input": False},
]
# The same problem, in which the burden follows a formula.
FOLLOWING = [
    *FEATURES[:7],
    {"name": "burden", "follows": "debt / income", "min": 0, "max": 12_000},
    *FEATURES[8:],
]
AXES = [
    [*range(8), np.nan],
    range(0, 1501, 250),
    range(5),
    range(4),
    range(3),
    range(3),
    np.arange(1, 5) / 10,
]
RULES = [
    {"kind": "linear", "terms": {"late": 1, "accounts": -1}, "max": 0},
    {"kind": "linear", "terms": {"grade": 1, "accounts": 1}, "max": 8},
    {"kind": "linear_change", "terms": {"debt": 1, "income": 2500}, "min": -250},
    {"kind": "linear_change", "terms": {"accounts": 1, "late": 1}, "min": 0, "max": 0},
    {"kind": "implies", "when": {"housing": {"values": ["own"]}}, "then": {"debt": {"min": 1000}}},
    {"kind": "implies", "when": {"income": {"min": 0.3}}, "then": {"grade": {"min": 2}, "late": {"max": 2}}},
]
POLICY = [
    {"code": "BURDEN", "require": {"burden": {"max": 2500}}},
    {"code": "SPARE", "require": {"spare": {"min": 500}}},
    {"code": "LOAD", "require": {"load": {"max": 200}}},
    {"code": "RENT", "when": {"housing": {"values": ["rent"]}}, "require": {"accounts": {"min": 2}}},
]
CARD = """feature,bin,points
base,,{base}
accounts,"(-inf, 2)",0
accounts,"[2, 5)",31
accounts,[5; 6],12
accounts,*,40
accounts,Missing,-5
late,0,35
late,3,-20
late,*,0
years,"[2, inf)",15
years,*,0
debt,"(-inf, 500]",20
debt,*,0
grade,5,25
grade,*,0
housing,own,{owning}
housing,*,0
burden,"(-inf, 2500)",30
burden,*,0
""".replace("[5; 6]", '"[5, 6]"')
KINDS = ["xgboost", "native_xgboost", "native_lightgbm", "forest", "logistic", "card"]


@cache
def grid():
    points = np.pad(list(itertools.product(*AXES)), ((0, 0), (0, 3)))
    return Schema.from_json(FEATURES).derive(points, np.full(len(FEATURES), -1.0))


@cache
def trained(kind, seed=0):
    """A file, and the fields that register it."""
    from lightgbm import LGBMClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from xgboost import XGBClassifier

    if kind == "card":
        return CARD.format(base=500 - 7 * seed, owning=18 + 9 * seed).encode(), {"format": "points"}
    random = np.random.default_rng(seed)
    points = random.choice(grid(), 1000)
    accounts, debt, late, years, grade, housing, _, burden = np.nan_to_num(points.T[:8])
    merit = (
        0.3 * (accounts + years) - 0.6 * late + 0.5 * grade - burden / 3000 + np.sin(accounts + debt / 400)
    )
    labels = (merit + (housing == 1) * (1 + (late < 2)) > random.logistic(size=1000) / 2) * 1
    inputs, fields = matrix(Schema.from_json(FEATURES), points).astype(np.float32), {"favorable_class": "1"}
    if kind == "native_lightgbm":
        fit = LGBMClassifier(n_estimators=12, num_leaves=8, n_jobs=1, verbose=-1, zero_as_missing=True)
        return fit.fit(inputs, labels).booster_.model_to_string().encode(), fields | {"format": "lightgbm"}
    if kind.endswith("xgboost"):
        fit = XGBClassifier(n_estimators=12, max_depth=3, n_jobs=1).fit(inputs, labels)
        if kind == "xgboost":
            return exporters.export_xgboost(fit, inputs.shape[1]), fields
        return bytes(fit.get_booster().save_raw("json")), fields | {"format": "xgboost"}
    fit = make_pipeline(SimpleImputer(), StandardScaler(), exporters.estimator(kind)).fit(inputs, labels)
    return exporters.export_sklearn(fit, inputs), fields


def registered(kind, rules=(), policy=(), seed=0, features=FEATURES):
    return _registered(kind, json.dumps([features, rules, policy]), seed)


@cache
def _registered(kind, lists, seed):
    content, fields = trained(kind, seed)
    cutoff = 601 if kind == "card" else 0.73
    return Model(content, Schema.from_json(*json.loads(lists)), cutoff=cutoff, **fields)


@cache
def passing(kind):
    model = registered(kind)
    return model.decision.passes(model.predict(grid()))


def random_settings(random):
    names = [feature["name"] for feature in FEATURES if "derived" not in feature]
    constraints = {name: {"change": "none"} for name in names if random.random() < 0.15}
    if random.random() < 0.3:
        constraints["debt"] = {"max_change_share": 0.5}
    return {
        "norm": str(random.choice(["l1", "l1", "l2", "linf"])),
        "max_changes": random.choice([None, None, 1, 2, 3]),
        "max_cost": random.choice([None, None, 0.4, 1.2]),
        "months": random.choice([None, None, 2, 5]),
        "constraints": constraints,
    }


def request(model, origin, source=None, **settings):
    """One applicant's problem, at τ = 1 unless the settings say otherwise, with no deadline."""
    settings = Settings.from_json({"tau": 1, "timeout_ms": None, **settings})
    source = source(settings) if source else Neighborhood(model, settings)
    return Problem(
        FeatureLimits(model.schema, settings), np.array([origin], dtype=float), source, TimeLimit()
    )


def optimum(problem, points):
    """The least cost among the points that keep the constraints, or None."""
    points = points[problem.is_feasible(points)]
    return problem.cost(points).min() if len(points) else None


def declined(kind, count, seed=0):
    rows = np.flatnonzero(~passing(kind) & ~np.isnan(grid()[:, 0]) & (grid()[:, 2] != 3))
    return grid()[np.random.default_rng(seed).choice(rows, count)]


def random_cases(kind, count):
    """Problems with random rules, policy and limits, each with its least cost of approval or None."""
    random, approved = np.random.default_rng(sum(kind.encode())), grid()[passing(kind)]
    for origins in declined(kind, count).reshape(2, count // 2, -1):
        model = registered(kind, *([e for e in own if random.random() < 0.25] for own in (RULES, POLICY)))
        for origin in origins:
            problem = request(model, origin, **random_settings(random) | {"months": None})
            yield problem, optimum(problem, approved[approved[:, 3] == origin[3]])  # The years are frozen.


def search(problem, start=None):
    return BLACK_BOX.solve(problem, None if start is None else start[None]).point()


def tree_of(features, inputs, labels, rules=()):
    inputs = np.array(inputs, dtype=np.float32)
    fitted = DecisionTreeClassifier(random_state=0).fit(inputs, labels)
    return Model(exporters.export_sklearn(fitted, inputs), Schema.from_json(features, rules), "1")
