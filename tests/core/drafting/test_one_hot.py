import io
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from app.tables.examples import read_examples
from app.tables.records import Records
from core import Explainer, Model, Schema, Settings
from core.drafting import ModelInputs
from tests.core.drafting.files import draft_from_file
from tests.core.exporters import export_sklearn

ROWS = 600


def as_file(table):
    return io.BytesIO(table.to_csv(index=False).encode())


def groups(table):
    """Each drafted group's columns, and whether one of them must be 1."""
    return {frozenset(rule["terms"]): "min" in rule for rule in draft_from_file(as_file(table)).rules}


def categories(rows=ROWS, seed=0):
    random = np.random.default_rng(seed)
    homes = ["free", "own_on_mortgage", "own_outright", "rent"]
    return pd.DataFrame(
        {
            "home": random.choice(homes, rows, p=[0.1, 0.3, 0.2, 0.4]),
            "home_type": random.choice(["boat", "flat", "house"], rows, p=[0.15, 0.45, 0.4]),
            "purpose": random.choice(["car", "debt_consolidation", "study"], rows),
        }
    )


@pytest.mark.parametrize("dtype", [int, bool, float])
@pytest.mark.parametrize("separator", ["_", ".", "=", " ", "__", ": ", "-", ""])
@pytest.mark.parametrize("dropped", [False, True])
def test_groups_are_found_however_pandas_wrote_them(dtype, separator, dropped):
    source = categories()
    options = {"prefix_sep": separator, "dtype": dtype, "drop_first": dropped}
    parts = [pd.get_dummies(source[[name]], **options) for name in source]
    flags = np.random.default_rng(1).random((ROWS, 2)) < 0.3
    others = pd.DataFrame(flags, columns=[f"home{separator}phone", "has_card"]).astype(dtype)
    shuffled = pd.concat([*parts, others], axis=1).sample(frac=1, axis=1, random_state=2)
    assert groups(shuffled) == {frozenset(part): not dropped for part in parts}


@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize("prefix", ["", "cat__purpose_", "is_"])
def test_levels_need_no_category_in_their_names(prefix, dropped):
    table = pd.get_dummies(categories().purpose, drop_first=dropped).add_prefix(prefix)
    assert groups(table) == {frozenset(table): not dropped}


def test_rare_levels_beside_a_dropped_common_one_are_a_group():
    table = pd.DataFrame({"debtors_partner": np.arange(300) < 9, "debtors_guarantor": np.arange(300) > 290})
    assert groups(table) == {frozenset(table): False}


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        (["has_guarantor", "has_bankruptcy"], 400),
        (["student", "retired"], 400),
        (["late_30", "late_60"], 400),
        (["card_visa", "card_stolen"], 20),
    ],
)
def test_flags_that_miss_each_other_by_chance_are_no_group(names, rows):
    numbers = np.arange(rows)
    table = pd.DataFrame({names[0]: numbers < 4, names[1]: numbers >= rows - 4, "x": numbers % 7})
    assert groups(table) == {}


def test_independent_flags_make_no_groups_in_small_tables():
    names = ["has_car", "has_phone", "is_student", "insured", "online", "flag_a", "flag_b"]
    for seed in range(60):
        random = np.random.default_rng(seed)
        flags = random.random((random.integers(5, 60), len(names))) < random.uniform(0.02, 0.5, len(names))
        assert groups(pd.DataFrame(flags, columns=names).astype(int)) == {}


def test_a_level_that_no_row_has_belongs_to_its_frozen_group():
    table = pd.get_dummies(categories().purpose, prefix="plan").assign(plan_yacht=False)
    found = draft_from_file(as_file(table))
    assert list(found.rules[0]["terms"]) == list(table)
    assert {fields["change"] for fields in found.features} == {"none"}


def test_a_personal_category_is_frozen_whole():
    status = pd.Series(["married", "single", "divorced"] * 20)
    found = draft_from_file(as_file(pd.get_dummies(status, prefix="status")))
    assert {fields["change"] for fields in found.features} == {"none"}


def test_a_training_drafts_the_same_rule_and_keeps_it():
    table = pd.get_dummies(categories()[["purpose"]])
    examples = read_examples(as_file(table.assign(good=np.arange(ROWS) % 2)), "good", 1)
    rule = {"kind": "linear", "terms": dict.fromkeys(table, 1), "min": 1, "max": 1}
    assert examples.from_bytes(examples.to_bytes()).rules == [rule]
    np.testing.assert_array_equal(examples.points, table)


FAMILIES = {
    "linear": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "network": lambda: make_pipeline(StandardScaler(), MLPClassifier([8], solver="lbfgs", random_state=0)),
    "trees": lambda: GradientBoostingClassifier(n_estimators=30, random_state=0),
}


@cache
def lender(family, dropped):
    """A synthetic lender for whom owning a home is worth much, and so is another kind of home."""
    random = np.random.default_rng(0)
    home = random.choice(["other", "own", "rent"], ROWS)
    table = pd.get_dummies(pd.DataFrame({"home": home}), drop_first=dropped)
    table.insert(1, "income", random.integers(20, 80, ROWS) * 1000)
    merit = (table.income - 75_000) / 10_000 + 5.5 * (home == "own") + 3 * (home == "other")
    labels = merit + 0.5 * random.logistic(size=ROWS) > 0
    fitted = FAMILIES[family]().fit(table.to_numpy(np.float32), labels.astype(int))
    draft = draft_from_file(as_file(table), inputs=ModelInputs(width=table.shape[1]))
    freed = {"weight": 4, "max_change_share": None, "min_change": None, "meaning": None}
    features = [f | (freed if f["name"] == "income" else {"change": "any"}) for f in draft.features]
    content = export_sklearn(fitted, table.to_numpy(np.float32))
    return table, fitted, Model(content, Schema.from_json(features, draft.rules), "1")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_advice_keeps_a_group_valid_and_switches_where_that_is_cheapest(family, dropped):
    table, fitted, model = lender(family, dropped)
    homes = [name for name in table if name != "income"]
    records = list(Records(as_file(table), model.schema))
    declined = np.flatnonzero(fitted.predict(table.to_numpy(np.float32)) == 0)[:12]
    rows = [records[number].row for number in declined]
    income = model.schema.features[1]
    choices = np.array(
        [
            np.insert(levels, 1, amount)
            for levels in np.eye(3)[:, int(dropped) :]
            for amount in np.arange(income.min, income.max + 1, income.step)
        ]
    )
    choices = choices[fitted.predict(choices) == 1]
    switches = 0
    explainer = Explainer(model)
    for row, answer in zip(
        rows, explainer.explain_batch(rows, Settings(tau=1, timeout_ms=None)), strict=True
    ):
        moves = choices - list(row.values())
        prices = np.insert(np.full(len(homes), 0.5), 1, 4 / income.scale)
        assert answer.cost == pytest.approx((np.abs(moves[moves[:, 1] >= 0]) @ prices).min(), abs=0.07)
        switches += any(change.feature in homes for change in answer.changes)
    assert switches
    for answer in explainer.explain_batch(
        rows, Settings(tau=0.3, sigma=0.02, alternatives=1, timeout_ms=None)
    ):
        for plan in (answer, *answer.alternatives):
            assert sum(plan.counterfactual[name] for name in homes) in ((0, 1) if dropped else (1,))


@pytest.mark.parametrize("name", ["debt_type", "dti_band"])
def test_rare_levels_of_a_category_that_is_named_after_a_burden(name):
    levels = pd.DataFrame({name: np.repeat(["a", "b", "c"], [360, 20, 20])})
    assert groups(pd.get_dummies(levels, drop_first=True)) == {frozenset({f"{name}_b", f"{name}_c"}): False}
