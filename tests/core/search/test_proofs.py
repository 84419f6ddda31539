import numpy as np
import pytest

from core.schema import Schema
from core.search.gradient_free import search
from core.search.proofs import contradiction, impossible
from core.search.proofs.box import Box
from core.search.proofs.branching import trees_decline
from core.search.proofs.linear import linear_declines
from tests.core import exporters
from tests.core.search.small_problems import case, grid, request

APPLICANT = [20_000, 20_000, 4, 30]


def linear(terms, kind="linear", **ends):
    return {"kind": kind, "terms": terms, **ends}


@pytest.mark.parametrize("kind", ["xgboost", "logistic", "mlp"])
def test_a_small_space_is_proved_exactly_where_brute_force_finds_nothing(kind):
    for problem, goal, optimum in (case(kind, seed) for seed in range(8)):
        assert (impossible(problem, goal) is not None) == (optimum is None)


@pytest.mark.parametrize(("kind", "bound"), [("tree", trees_decline), ("logistic", linear_declines)])
def test_boxes_and_bounds_are_sound_without_enumeration(kind, bound):
    proved = 0
    for problem, goal, optimum in (case(kind, seed) for seed in range(20)):
        with np.errstate(all="ignore"):
            box = Box.around(problem).narrowed()
            declines = bound(box, goal)
        permitted = grid()[problem.permits(grid())]
        assert ((permitted >= box.low) & (permitted <= box.high)).all()
        assert optimum is None or not declines
        proved += declines
    assert proved >= 3


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize(
    "name", ["catboost", "extra_trees_integers", "forest_pipeline", "logistic_pipeline", "logistic_float64"]
)
def test_max_cost_is_proved_too_small_only_below_a_known_answer(name, norm):
    model = (exported := exporters.BUILDERS[name]()).model()
    origin = exported.points()[exported.expected < 0.35][2]
    problem, goal = request(model, origin, norm=norm)
    cost = problem.cost(search(problem, goal)[None])[0]
    assert impossible(*request(model, origin, norm=norm, max_cost=cost)) is None
    assert "max_cost" in impossible(*request(model, origin, norm=norm, max_cost=cost / 3))


def test_nothing_may_move():
    model = exporters.sklearn_matrix("mlp").model()
    frozen = {name: {"change": "none"} for name in exporters.NUMBER_NAMES}
    assert impossible(*request(model, APPLICANT, constraints=frozen)).startswith("No feature may change")
    assert "max_changes" in impossible(*request(model, APPLICANT, max_changes=0))
    assert impossible(*request(model, [150_000, 0, 0, 60], constraints=frozen)) is None


def test_contradictory_rules_prove_nothing_while_another_feature_can_move():
    model = exporters.xgboost().model(rules=[linear({"debt": 1}, max=100), linear({"debt": 1}, min=50_000)])
    assert search(*request(model, APPLICANT)) is not None
    assert impossible(*request(model, APPLICANT)) is None
    only_debt = {name: {"change": "none"} for name in ("income", "late")}
    assert "Rules 0 and 1 contradict" in impossible(*request(model, APPLICANT, constraints=only_debt))


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([linear({"late": 1}, max=0), linear({"late": 1}, min=0)], None),
        ([linear({"late": 1}, min=5), linear({"late": 1}, "linear_change", max=-5)], None),
        ([linear({"debt": 1}, min=0), linear({"late": 1}, min=11)], "Rule 1 cannot hold"),
        (
            [
                linear({"debt": 1, "income": -1}, min=1),
                linear({"age": 1}, min=20),
                linear({"income": 1}, min=6e4),
            ],
            "Rules 0 and 2 contradict",
        ),
    ],
)
def test_a_contradiction_names_only_the_rules_at_fault(rules, expected):
    sentence = contradiction(Schema.from_json(exporters.NUMBERS, rules))
    assert sentence.startswith(expected) if expected else sentence is None
