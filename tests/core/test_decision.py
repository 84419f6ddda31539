"""Scores as lenders state them, and their policy, against the library's own scores and brute force."""

import csv
import itertools
import json

import numpy as np
import onnx
import pytest
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

from core import Explainer, InputError, Model, Schema, Settings
from core.models import formats
from tests.core import exporters
from tests.core.networks import dense, random_network, unit_features

CARD = b"""feature,bin,points
base,,400
income,"(-inf, 30000)",0
income,"[30000, 60000)",40
income,"[60000, inf)",70
late,"(-inf, 1)",60
late,"[1, 3)",20
late,"[3, inf)",0
"""
CARD_FEATURES = [
    {"name": "income", "min": 0, "max": 100_000, "step": 100},
    {"name": "late", "kind": "integer", "min": 0, "max": 10},
]
TIERS = [{"name": "standard", "cutoff": 460}, {"name": "prime", "cutoff": 500}]
FEATURES = [
    {"name": "debt", "min": 0, "max": 2000, "step": 50},
    {"name": "income", "min": 1000, "max": 5000, "step": 200},
    {"name": "late", "kind": "integer", "min": 0, "max": 4, "special_values": [4], "nullable": True},
    {"name": "housing", "kind": "category", "values": ["rent", "own", "family"], "weight": 0.4},
    {"name": "burden", "derived": {"ratio": ["debt", "income"]}, "model_input": False},
]
POLICY = [
    {"code": "DTI", "require": {"burden": {"max": 0.43}}},
    {"code": "RENT", "when": {"housing": {"values": ["rent"]}}, "require": {"income": {"min": 2600}}},
    {"code": "LATE", "require": {"late": {"min": 0, "max": 2}}},
]


def explain(model, row, **settings):
    return Explainer(model).explain(row, Settings.from_json({"tau": 1, "timeout_ms": None, **settings}))


def card(**options):
    return Model(CARD, Schema.from_json(CARD_FEATURES), format="points", **{"cutoff": 460, **options})


def test_whole_points_may_end_on_the_cutoff_and_a_tier_moves_it():
    model, row = card(tiers=TIERS), {"income": 25_000, "late": 2}
    standard, prime = explain(model, row), explain(model, row, tier="prime")
    assert (standard.input_score, standard.score, standard.counterfactual["income"]) == (420, 460, 30_000)
    assert (prime.score, prime.counterfactual) == (500, {"income": 30_000, "late": 0})
    point = model.schema.point(row)
    assert [model.decision.tier_of(score, point) for score in (459, 460, 530)] == [None, "standard", "prime"]
    assert explain(model, standard.counterfactual, tier="prime").status == "robust"


def test_the_risk_of_points_follows_the_points_that_double_the_odds():
    explainer = Explainer(card(points_to_double_odds=40))
    found = explainer.assess({"income": 30_000, "late": 0}, Settings(sigma=0), include_histogram=True)
    assert found.risk == pytest.approx(1 / 3)
    assert found.histogram[0].min <= 500 <= found.histogram[0].max + 1e-9


def test_points_from_a_linear_graph_get_the_gradient_and_its_optimum():
    proto = onnx.load_from_string(dense([([[300], [100]], [400])]))
    proto.graph.node[-1].op_type = "Identity"
    model = Model(proto.SerializeToString(), Schema.from_json(unit_features(2)), cutoff=600, output="points")
    assert model.search == "gradient"
    assert explain(model, {"x0": 0, "x1": 0}).cost == pytest.approx(2 / 3, rel=0.01)


@pytest.mark.parametrize("tau", [1, 0.3])
@pytest.mark.parametrize("name", ["xgboost", "mlp"])
def test_a_probability_of_default_gives_the_advice_of_its_complement(name, tau):
    exported = exporters.BUILDERS[name]()
    good, bad = ("good", "bad") if name == "mlp" else ("1", "0")
    schema, row = Schema.from_json(exported.features), exported.rows()[exported.expected.argsort()[100]]
    model = Model(exported.content, schema, cutoff=0.25, unfavorable_class=bad)
    ours, mirrored = (explain(m, row, tau=tau, sigma=0.02) for m in (model, exported.model(0.75)))
    assert (ours.status, model.favorable_class) == ("robust", good)
    assert ours.score <= 0.25 < ours.input_score == pytest.approx(1 - mirrored.input_score, abs=1e-6)
    assert ours.cost == pytest.approx(mirrored.cost, rel=0.02)


@pytest.mark.parametrize("options", [{"favorable_classes": ["a", "b"]}, {"unfavorable_class": "c"}], ids=str)
def test_several_classes_add_up(options):
    random = np.random.default_rng(0)
    table = random.random((300, 2)).astype(np.float32)
    labels = np.array(list("cba"))[np.digitize(table.sum(1) + random.normal(0, 0.2, 300), [0.8, 1.2])]
    fitted = LogisticRegression().fit(table, labels)
    cutoff = 0.8 if "favorable_classes" in options else 0.2
    content = exporters.export_sklearn(fitted, table)
    model = Model(content, Schema.from_json(unit_features(2)), cutoff=cutoff, **options)
    answer = explain(model, {"x0": 0.1, "x1": 0.1})
    assert (model.search, model.favorable_class) == ("gradient", "")
    assert 0.8 < fitted.predict_proba([list(answer.counterfactual.values())])[0, :2].sum() < 0.81


def test_a_saved_booster_gives_advice_that_the_booster_approves(tmp_path):
    table, labels = exporters.applicants()
    table = table[exporters.NUMBER_NAMES]
    fitted = XGBClassifier(n_estimators=20, n_jobs=1).fit(table, 1 - labels)
    fitted.save_model(tmp_path / "model.json")
    schema = Schema.from_json(exporters.NUMBERS[::-1])
    content = (tmp_path / "model.json").read_bytes()
    model = Model(content, schema, cutoff=0.2, format="xgboost", unfavorable_class="1")
    for row in table[fitted.predict_proba(table)[:, 1] > 0.5][:5].to_dict("records"):
        advice = explain(model, row).counterfactual
        assert fitted.predict_proba([[advice[name] for name in table]])[0, 1] <= 0.2


def test_the_reference_card_gives_its_points_and_advice(reference_folder):
    content = (reference_folder / "scorecard/points.csv").read_bytes()
    schema = Schema.from_json(formats.read(content, "points").draft_features())
    with (reference_folder / "scorecard/scored.csv").open() as file:
        lines = list(csv.DictReader(file))[:20]
    scores = [float(line["points"]) for line in lines]
    model = Model(content, schema, cutoff=max(scores), format="points")
    for line, score in zip(lines, scores, strict=True):
        answer = explain(
            model, {f.name: line[f.name] if f.has_levels else float(line[f.name]) for f in schema.features}
        )
        assert answer.input_score == score
        assert answer.score >= max(scores)


def meets_policy(debt, income, late, housing):
    return debt / income <= 0.43 and (housing != 0 or income >= 2600) and late <= 2


@pytest.mark.parametrize("kind", ["network", "trees"])
@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_advice_meets_the_policy_at_the_cost_of_brute_force(kind, norm):
    schema, random = Schema.from_json(FEATURES, policy=POLICY), np.random.default_rng(0)
    grid = np.array(
        list(itertools.product(range(0, 2001, 50), range(1000, 5001, 200), range(4), range(3))), float
    )
    grid = np.column_stack([grid, grid[:, 0] / grid[:, 1]])
    content = random_network(schema, 3)
    if kind == "trees":
        inputs = np.column_stack([grid[:, :3], np.eye(3)[grid[:, 3].astype(int)]])[::7]
        labels = Model(content, schema, "1").probability(grid[::7]) > 0.3
        content = exporters.export_xgboost(XGBClassifier(n_estimators=15, n_jobs=1).fit(inputs, labels), 6)
    model = Model(content, schema, "1", 0.3)
    is_allowed, passes = (
        np.array([meets_policy(*point[:4]) for point in grid]),
        model.probability(grid) > 0.3001,
    )
    ratios = []
    for origin in [*random.choice(grid[passes & ~is_allowed], 6), *random.choice(grid[~passes], 6)]:
        answer = explain(model, schema.row(origin), norm=norm)
        assert answer.status == "robust"
        assert meets_policy(*schema.point(answer.counterfactual)[:4])
        moves = np.abs(grid[passes & is_allowed] - origin)[:, :4]
        efforts = np.column_stack([moves[:, :3] / [2000, 4000, 4], 0.4 * (moves[:, 3] > 0)])
        ratios.append(answer.cost / np.linalg.norm(efforts, int(norm[1]), axis=1).min())
    assert min(ratios) > 1 - 1e-9
    assert np.mean(ratios) < 1.03


def test_a_good_score_that_fails_the_policy_gets_just_the_change_that_meets_it():
    features = [{"name": "dti", "min": 0, "max": 100}, *unit_features(1)]
    schema = Schema.from_json(features, policy=[{"code": "DTI", "require": {"dti": {"max": 43}}}])
    model = Model(dense([([[-0.01], [5]], [0])]), schema, "1")
    for tau in (1, 0.2):
        assert explain(model, {"dti": 55, "x0": 0.9}, tau=tau).counterfactual == {"dti": 43, "x0": 0.9}


@pytest.mark.parametrize(
    ("changes", "constraints", "code"),
    [
        ({"late": 3}, ["late"], "LATE"),
        ({"late": None}, [], "LATE"),
        ({"late": 4}, [], "LATE"),
        ({"housing": "rent", "income": 2000}, ["housing", "income"], "RENT"),
        ({"debt": 2000, "late": 3}, ["debt", "income"], "DTI"),
    ],
)
def test_a_policy_that_cannot_be_met_is_impossible_by_its_code(changes, constraints, code):
    schema = Schema.from_json(FEATURES, policy=POLICY)
    row = {"debt": 100, "income": 3000, "late": 0, "housing": "own", **changes}
    inputs = np.random.default_rng(0).random((50, 6))
    fitted = XGBClassifier(n_estimators=2, n_jobs=1).fit(inputs, inputs[:, 0] > 0.5)
    model = Model(exporters.export_xgboost(fitted, 6), schema, "1", 0.3)
    answer = explain(model, row, constraints={name: {"change": "none"} for name in constraints})
    assert answer.status == "impossible"
    assert f"meets the policy: {code}." in answer.message


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"cutoff": None}, "cutoff"),
        ({"favorable_class": "1"}, "favorable_class"),
        ({"output": "probability"}, "output"),
        ({"points_to_double_odds": 0}, "points_to_double_odds"),
        ({"tiers": TIERS * 2}, "tiers.2.name"),
    ],
    ids=json.dumps,
)
def test_a_bad_decision_names_its_field(options, field):
    with pytest.raises(InputError) as caught:
        card(**options)
    assert caught.value.faults[0].field == field


def test_an_applicant_who_fails_the_policy_has_no_tier():
    schema = Schema.from_json(CARD_FEATURES, policy=[{"code": "LATE", "require": {"late": {"max": 1}}}])
    model, row = Model(CARD, schema, format="points", cutoff=460, tiers=TIERS), {"income": 70_000, "late": 2}
    answer = explain(model, row)
    assert (answer.input_score, answer.input_tier, answer.tier) == (490, None, "standard")
    assert Explainer(model).assess(row, Settings()).tier is None
