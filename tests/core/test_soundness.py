"""No declined answer and no broken constraint, for every kind of model and on real data."""

import numpy as np
import pandas as pd
import pytest

from app.tables.records import read_points
from app.tables.table import read_table
from core import Explainer, Model, Schema, Settings
from core.drafting import draft_features
from core.models.onnx.inputs import matrix
from tests.core import exporters, oracle
from tests.core.networks import declined, random_network

DRAFTED_LIMITS = {"change", "protected", "max_change_share", "min_change", "follows", "window_months"}
LENDER = [
    {"name": "income", "min": 20_000, "max": 250_000, "step": 100, "change": "increase"},
    {"name": "debt", "min": 0, "max": 100_000, "model_input": False},
    {"name": "debt_to_income", "derived": {"ratio": ["debt", "income"]}, "min": 0, "max": 3},
    {"name": "late_30", "kind": "integer", "min": 0, "max": 20, "noise": 1, "special_values": [7]},
    {"name": "late_90", "kind": "integer", "min": 0, "max": 20, "noise": 1},
    {
        "name": "education",
        "kind": "ordinal",
        "values": ["school", "college", "graduate"],
        "change": "increase",
    },
    {"name": "housing", "kind": "category", "values": ["rent", "own", "family"], "weight": 0.3},
    {"name": "age", "kind": "integer", "min": 18, "max": 100, "change": "none"},
    {"name": "savings", "min": 0, "max": 50_000},
]
LENDER_RULES = [
    {"kind": "linear", "terms": {"late_90": 1, "late_30": -1}, "max": 0},
    {"kind": "linear_change", "terms": {"debt": 1, "income": 0.5}, "min": -10_000},
    {"kind": "linear_change", "terms": {"debt": 1, "savings": -1.37}, "min": 0, "max": 0},
    {"kind": "implies", "when": {"housing": {"values": ["own"]}}, "then": {"income": {"min": 120_000}}},
]
RULES = [
    {"kind": "linear_change", "terms": {"debt": 1, "income": 0.5}, "min": -3000},
    {"kind": "implies", "when": {"late": {"max": 0}}, "then": {"income": {"min": 50_000}}},
]
DATA = {
    "heloc": ("RiskPerformance", "Good"),
    "adult": ("income", ">50K"),
    "credit_default": ("default_payment_next_month", 0),
    "gmsc": ("SeriousDlqin2yrs", 0),
}


def random_settings(random, features):
    settings = {"tau": random.choice([1, 0.45, 0.25]), "norm": random.choice(["l1", "l1", "l2", "linf"])}
    options = {"max_changes": 2, "max_cost": 0.5, "alternatives": 1, "method": "stepwise"}
    settings |= {name: value for name, value in options.items() if random.random() < 0.2}
    f = random.choice([feature for feature in features if "derived" not in feature])
    limits = {"values": f["values"][:2]} if "values" in f else {"max": (f["min"] + f["max"]) / 2}
    settings["constraints"] = {f["name"]: random.choice([limits, {"change": "none"}, {"weight": 3}])}
    return {**settings, "sigma": 0.03, "samples": 200, "timeout_ms": None}


def assert_needed(explainer, features, settings, answer):
    """Undoing any one change breaks the approval, τ or a rule."""
    for change in answer.changes:
        row = {**answer.counterfactual, change.feature: change.before}
        undone = {f["name"]: row[f["name"]] for f in features if "derived" not in f}
        assessment = explainer.assess(undone, Settings.from_json(settings), answer.input)
        assert not assessment.robust or assessment.violations


def check_rows(model, features, rules, rows, seed):
    explainer, random, statuses = Explainer(model), np.random.default_rng(seed), []
    for row in rows:
        settings = random_settings(random, features)
        answer = explainer.explain(row, Settings.from_json(settings))
        oracle.assert_sound(model, features, rules, settings, answer)
        if answer.status == "robust" and settings["norm"] == "l1" and "method" not in settings:
            assert_needed(explainer, features, settings, answer)
        statuses.append(answer.status)
    assert "robust" in statuses


@pytest.mark.parametrize("kind", exporters.BUILDERS)
def test_every_exporters_model_gets_sound_advice(kind):
    exported = exporters.BUILDERS[kind]()
    names = {feature["name"] for feature in exported.features}
    rules = RULES if {"debt", "income", "late"} <= names else []
    rows = [row for row, score in zip(exported.rows(), exported.expected, strict=True) if score < 0.5]
    check_rows(exported.model(0.6, rules), exported.features, rules, rows[:3], sum(kind.encode()))


@pytest.mark.parametrize("seed", range(4))
def test_a_network_with_every_kind_of_feature_and_rule_gets_sound_advice(seed):
    schema = Schema.from_json(LENDER, LENDER_RULES)
    model = Model(random_network(schema, seed), schema, "1")
    check_rows(model, LENDER, LENDER_RULES, declined(model, 8), seed)


@pytest.mark.parametrize("name", DATA)
def test_public_data_gets_sound_advice_from_trees_and_networks(data_folder, name, tmp_path):
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from xgboost import XGBClassifier

    label, favorable = DATA[name]
    table = pd.read_csv(data_folder / f"{name}.csv").sample(2500, random_state=0)
    labels = (table.pop(label) == favorable).to_numpy().astype(int)
    table.to_csv(tmp_path / "sample.csv", index=False)
    with (tmp_path / "sample.csv").open("rb") as stream:
        # A draft's own limits leave too few of six applicants with advice.
        drafted, limits = draft_features(read_table(stream)).features, DRAFTED_LIMITS
        features = [{key: value for key, value in f.items() if key not in limits} for f in drafted]
        schema = Schema.from_json(features)
        stream.seek(0)
        points = read_points(stream, schema)
    inputs = matrix(schema, points).astype(np.float32)
    network = make_pipeline(
        SimpleImputer(), StandardScaler(), MLPClassifier([16], tol=0.01, n_iter_no_change=3, random_state=0)
    )
    for content in (
        exporters.export_xgboost(
            XGBClassifier(n_estimators=30, max_depth=3, n_jobs=1).fit(inputs, labels), inputs.shape[1]
        ),
        exporters.export_sklearn(network.fit(inputs, labels), inputs),
    ):
        model = Model(content, schema, "1", cutoff=max(0.5, labels.mean()))
        rows = [schema.row(point) for point in points[model.probability(points) < model.cutoff][:6]]
        check_rows(model, features, [], rows, seed=0)
