import numpy as np
import pytest

from core.explainer import Explainer
from core.features.schema import Schema
from core.search import solve, solve_robustly
from core.settings import Settings
from core.solvers.exact.solver import ExactSolver
from core.solvers.proofs import contradiction, impossible
from core.solvers.proofs.box import Box
from tests.core import exporters
from tests.core.solvers.small_problems import grid, random_cases, request, search

APPLICANT = [20_000, 20_000, 4, 30]


def linear(terms, kind="linear", **ends):
    return {"kind": kind, "terms": terms, **ends}


@pytest.mark.parametrize("kind", ["xgboost", "logistic", "mlp"])
def test_a_small_space_is_proved_exactly_where_brute_force_finds_nothing(kind):
    for problem, optimum in random_cases(kind, 8):
        assert (impossible(problem) is not None) == (optimum is None)


def test_a_box_holds_every_permitted_point():
    for problem, _ in random_cases("card", 12):
        with np.errstate(all="ignore"):
            box = Box.around(problem).narrowed()
        permitted = grid()[problem.is_feasible(grid())]
        assert not len(permitted) or ((permitted >= box.low) & (permitted <= box.high)).all()


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize(
    "name", ["catboost", "extra_trees_integers", "forest_pipeline", "logistic_pipeline", "logistic_float64"]
)
def test_max_cost_is_proved_too_small_only_below_a_known_answer(name, norm):
    model = (exported := exporters.BUILDERS[name]()).model()
    origin = exported.points()[exported.expected < 0.35][2]
    problem = request(model, origin, norm=norm)
    cost = problem.cost(search(problem)[None])[0]
    with np.errstate(all="ignore"):
        enough, short = (request(model, origin, norm=norm, max_cost=cap) for cap in (cost, cost / 3))
        assert ExactSolver(solve, solve_robustly).solve(enough).lower_bounds[0] <= cost
        assert ExactSolver(solve, solve_robustly).solve(short).lower_bounds[0] == np.inf
    assert "the limit on cost" in impossible(short, is_refuted=True)


def test_nothing_may_move():
    model = exporters.sklearn_matrix("mlp").model()
    frozen = {name: {"change": "none"} for name in exporters.NUMBER_NAMES}
    assert impossible(request(model, APPLICANT, constraints=frozen)).startswith("No feature may change")
    assert "the number of changes" in impossible(request(model, APPLICANT, max_changes=0))
    assert impossible(request(model, [150_000, 0, 0, 60], constraints=frozen)) is None


@pytest.mark.parametrize("kind", ["linear", "linear_change"])
def test_contradictory_rules_make_advice_impossible(kind):
    rules = [linear({"debt": 1}, kind, max=-100), linear({"debt": 1}, kind, min=50_000)]
    row, settings = (
        dict(zip(exporters.NUMBER_NAMES, APPLICANT, strict=True)),
        Settings(tau=1, timeout_ms=None),
    )
    answer = Explainer(exporters.xgboost().model(rules=rules)).explain(row, settings)
    assert answer.status == "impossible"
    assert "rules 0 and 1 contradict" in answer.message
    assert Explainer(exporters.xgboost().model(rules=rules[:1])).explain(row, settings).status == "robust"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([linear({"late": 1}, max=0), linear({"late": 1}, min=0)], None),
        ([linear({"late": 0.1}, max=0.3), linear({"late": 1}, min=3)], None),
        ([linear({"late": 1}, min=5), linear({"late": 1}, "linear_change", max=-5)], None),
        ([linear({"debt": 1}, min=0), linear({"late": 1}, min=11), linear({"age": 0}, min=1)], None),
        (
            [
                linear({"debt": 1, "income": -1}, min=1),
                linear({"age": 1}, min=20),
                linear({"income": 2}, min=6e4, max=9e4),
                linear({"debt": -1}, min=-3e4),
            ],
            "rules 0, 2 and 3 contradict",
        ),
    ],
)
def test_a_contradiction_names_only_the_rules_at_fault(rules, expected):
    schema = Schema.from_json(exporters.NUMBERS, rules)
    sentence = contradiction(schema, np.array(APPLICANT, dtype=float))
    assert expected in sentence if expected else sentence is None
    assert contradiction(schema, np.array([np.nan, *APPLICANT[1:]])) is None
