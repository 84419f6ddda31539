"""What a file leaves out is found from the lender's scores or asked for. The libraries give the truth."""

import io
import re

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.tree import DecisionTreeClassifier

from app.tables.drafts import read_table_for
from app.tables.records import read_points
from core import Explainer, Model, Schema, Settings
from core.drafting import registration
from core.drafting.model_files import SavedModel
from core.errors import InputError
from core.models.parity import compare_scores
from core.models.table_checks import parsed_file, require_known_codes
from core.refits.fitting import fit_refit
from core.refits.planning import plan_refits

random, ROWS = np.random.default_rng(0), 1200
HOMES, JOBS = ["rent", "family", "mortgage", "own"], ["none", "temp", "self", "clerk", "boss"]
LOANS = pd.DataFrame(
    {
        "income": random.lognormal(10.7, 0.4, ROWS).round(-2),
        "debt": random.gamma(2, 4000, ROWS).round(-1) * (random.random(ROWS) < 0.7),
        "home": random.choice(HOMES, ROWS),
        "job": random.choice(JOBS, ROWS),
    }
)
CODED = LOANS.assign(home=LOANS.home.map(HOMES.index), job=LOANS.job.map(JOBS.index))
RISK = (
    1 - LOANS.income / 40_000 + LOANS.debt / 6000 + 2 * (LOANS.debt == 0) - 0.8 * CODED.home - 0.5 * CODED.job
)
BAD = (random.random(ROWS) < expit(RISK)).astype(int)
NUMBERS = LOANS[["income", "debt"]]
SENTINELS = NUMBERS.assign(income=NUMBERS.income.mask(random.random(ROWS) < 0.1 + 0.3 * BAD, -999))
GAPS = SENTINELS.replace(-999, np.nan)


@pytest.fixture(autouse=True)
def no_sample_advice(monkeypatch):
    monkeypatch.setattr(registration, "sample_advice", lambda *arguments: [])


def light(table, start=0.0, objective="binary", **data):
    data |= {"init_score": np.full(ROWS, start)} if start else {}
    settings = {
        "objective": objective,
        "num_leaves": 8,
        "verbose": -1,
        "num_threads": 1,
        "min_data_per_group": 20,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(table, BAD, **data), 25)
    return (
        booster.model_to_string().encode(),
        "lightgbm",
        expit(booster.predict(table, raw_score=True) + start),
    )


def extreme(table, fit=None, **settings):
    model = xgboost.XGBClassifier(n_estimators=25, max_depth=3, n_jobs=1, **settings).fit(
        table, BAD, **fit or {}
    )
    return bytes(model.get_booster().save_raw("json")), "xgboost", model.predict_proba(table)[:, 1]


def without_level_names(table):
    """XGBoost 2 saved no names of levels."""
    content, format, truth = extreme(table, enable_categorical=True)
    return content.replace(b'"cats":', b'"unread":'), format, truth


def exported(table):
    inputs = table.to_numpy(np.float32)
    tree = DecisionTreeClassifier(max_leaf_nodes=40, random_state=0).fit(inputs, BAD)
    return to_onnx(tree, inputs[:1]).SerializeToString(), "onnx", tree.predict_proba(inputs)[:, 1]


def log_loss(margins, data):
    return expit(margins) - data.get_label(), expit(margins) * expit(-margins)


def as_csv(table):
    return io.BytesIO(table.to_csv(index=False).encode())


def draft(content, format, table, **options):
    saved = SavedModel(content, format)
    decision = {"cutoff": 520} if format == "points" else {"unfavorable_class": "1"}
    decision = {} if "favorable_class" in options else decision
    drafted = registration.draft_registration(
        read_table_for(as_csv(table), saved.inputs), saved, **decision, **options
    )
    schema = Schema.from_json(drafted.features, drafted.rules)
    return drafted, Model(
        content, schema, format=format, scoring=drafted.scoring, **decision or {"favorable_class": "0"}
    )


def scores_of(model, table):
    return model.predict(read_points(as_csv(table), model.schema))


COUNTS = SENTINELS.assign(income=SENTINELS.income.mask(SENTINELS.income > 0, SENTINELS.income // 10_000))
TERMS = LOANS.assign(home=12 * CODED.home + 12)[["income", "home"]]
ORDERED = LOANS.assign(home=pd.Categorical(LOANS.home, HOMES, ordered=True), job=pd.Categorical(LOANS.job))
ORDERED_TERMS = TERMS.assign(home=pd.Categorical(TERMS.home, ordered=True))
STOPPING = {"eval_set": [(NUMBERS[:200], 1 - BAD[:200])], "verbose": False}
# Each case has its table, its file with the true scores, and the settings that have to be asked for.
CASES = {
    "codes": (LOANS, lambda: light(CODED, categorical_feature=["home", "job"]), {"codes"}),
    "codes from 1 as numbers": (LOANS, lambda: extreme(CODED.assign(home=CODED.home + 1)), {"codes"}),
    "codes in an array": (LOANS, lambda: light(CODED.to_numpy()), {"codes"}),
    "codes and offset": (
        LOANS,
        lambda: light(CODED, -1.3, categorical_feature=["home"]),
        {"codes", "offset"},
    ),
    "codes in ONNX": (LOANS, lambda: exported(CODED), {"codes"}),
    "XGBoost 2": (LOANS, lambda: without_level_names(ORDERED), {"codes"}),
    "XGBoost 2 with numbers": (TERMS, lambda: without_level_names(ORDERED_TERMS), {"codes"}),
    "sentinel": (SENTINELS, lambda: extreme(SENTINELS, missing=-999), {"missing_values"}),
    "sparse": (NUMBERS, lambda: extreme(sparse.csr_matrix(NUMBERS)), {"missing_values"}),
    "offset": (NUMBERS, lambda: light(NUMBERS, 0.4321), {"offset"}),
    "early stop": (NUMBERS, lambda: extreme(NUMBERS, STOPPING, early_stopping_rounds=3), {"best_iteration"}),
    "sentinel as a number": (COUNTS, lambda: extreme(COUNTS), set()),
    "dense zeros": (GAPS, lambda: extreme(GAPS), set()),
    "custom loss": (NUMBERS, lambda: light(NUMBERS, objective=log_loss), set()),
    "ordered": (LOANS, lambda: light(ORDERED), set()),
    "ordered numbers": (TERMS, lambda: light(ORDERED_TERMS), set()),
    "filled": (GAPS, lambda: light(GAPS.fillna(999999)), {"fill_value"}),
    "filled for XGBoost": (GAPS, lambda: extreme(GAPS.fillna(-1)), {"fill_value"}),
    "blanked": (SENTINELS, lambda: light(GAPS), {"missing_values"}),
    "gaps in LightGBM": (GAPS, lambda: light(GAPS), set()),
    "code as a number in LightGBM": (SENTINELS, lambda: light(SENTINELS), set()),
    # Neither the file nor the table shows this, so only scores can.
    "one-hot in another order": (
        LOANS[["debt", "home"]],
        lambda: exported(pd.get_dummies(ORDERED[["debt", "home"]])),
        None,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_a_file_leaves_out_is_found_or_asked_for(case):
    table, train, asked = CASES[case]
    content, format, truth = train()
    drafted, model = draft(content, format, table.assign(truth=truth), score_column="truth")
    assert not drafted.omissions
    np.testing.assert_allclose(scores_of(model, table), truth, atol=2e-6)
    assert any("reproduce your scores" in note for note in drafted.notes) == (asked != set())
    if asked is not None:
        drafted, model = draft(content, format, table)
        assert {fault.field.split(".")[1] for fault in drafted.omissions} == asked
        assert asked or np.allclose(scores_of(model, table), truth, atol=2e-6)


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_rounded_scores_of_the_other_class_are_enough(decimals):
    content, format, truth = light(CODED, -1.3, categorical_feature=["home"])
    table = LOANS.assign(truth=(1 - truth).round(decimals))
    _, model = draft(content, format, table, score_column="truth", favorable_class="0")
    np.testing.assert_allclose(scores_of(model, LOANS), 1 - truth, atol=0.2 * 10.0**-decimals)


def test_a_variant_may_not_depend_on_codes_that_the_scores_left_open():
    merged = CODED.assign(job=CODED.job.clip(1))
    content, format, truth = light(merged)
    _, live = draft(content, format, LOANS.assign(truth=truth), score_column="truth")

    def check(variant):
        require_known_codes(parsed_file(variant, live), parsed_file(content, live), live.schema)

    check(light(merged.assign(debt=merged.debt + 1))[0])
    with pytest.raises(InputError, match=r"levels of 'job'.*did not settle: none, temp"):
        check(light(CODED)[0])


def test_the_code_of_a_level_without_a_score_is_asked_for():
    content, format, truth = light(CODED.assign(home=CODED.home + 1))
    table = LOANS.assign(truth=np.where(LOANS.home == "own", np.nan, truth))
    drafted, _ = draft(content, format, table, score_column="truth")
    assert [fault.field for fault in drafted.omissions] == ["scoring.codes.home"]


def test_a_flag_that_reads_an_adjusted_probability_does_not_hide_it():
    flag = f'<OutputField name="declined" feature="transformedValue">{apply("greaterThan", "pd", 0.3)}'
    content = with_output(f"{apply('*', 'raw', 0.9)}</OutputField>{flag}")
    found = scores_of(draft(content, "pmml", LOANS)[1], LOANS)
    np.testing.assert_allclose(found, 0.9 * expit(LOANS.debt / 5000 - 2))


def test_refits_read_a_missing_value_as_the_live_models_code():
    table = SENTINELS.replace(-999, 999_999)
    content, format, _ = extreme(table, missing=999_999)
    _, model = draft(content, format, table, scoring={"missing_values": [999_999]})
    points = read_points(as_csv(table), model.schema)
    plan = plan_refits(model, points, np.asarray(BAD == 0), 0)
    refit = Model(
        fit_refit(model, plan, points, np.asarray(BAD == 0), 0), model.schema, unfavorable_class="1"
    )
    coded = points[points[:, 0] == 999_999]
    np.testing.assert_array_equal(refit.predict(coded * [np.nan, 1]), refit.predict(coded))
    assert abs(refit.predict(coded).mean() - model.predict(coded).mean()) < 0.1


def test_a_code_for_missing_values_keeps_the_trees_readable():
    content, format, _ = extreme(SENTINELS, missing=-999)
    _, model = draft(content, format, SENTINELS, scoring={"missing_values": [-999]})
    points = read_points(as_csv(SENTINELS), model.schema)
    flat = model.trees.flat
    totals = flat.value[flat.leaves(points)].sum(1)
    assert model.is_plain and np.ptp(totals - model.decision.logit(model.predict(points))) < 1e-6


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda p: p + 5e-4 * (np.arange(ROWS) == 7), "1 of 1,200 rows"),
        (lambda p: np.where(GAPS.income.isna(), 0.5, p), "missing or special value"),
        (lambda p: p**2, "calibrates"),
        (lambda p: 1 - p, "other class"),
    ],
)
def test_a_difference_beyond_rounding_fails_with_its_cause(changed, cause):
    content, format, truth = light(GAPS)
    _, model = draft(content, format, GAPS)
    points = read_points(as_csv(GAPS), model.schema)
    for decimals in (2, 3, 4, 5):
        compare_scores(model, [(points, truth.round(decimals), np.arange(ROWS))])
    with pytest.raises(InputError, match=cause):
        compare_scores(model, [(points, changed(truth), np.arange(ROWS))])


@pytest.mark.parametrize(
    ("outcomes", "options"),
    [
        ({"bad": BAD}, {"label": "bad"}),
        ({"isDefault": BAD == 1}, {"leave_out": ["isDefault"]}),
        ({"not_fully_paid": BAD}, {}),
        ({"status": np.where(BAD, "Charged Off", "Fully Paid")}, {"label": "status"}),
        ({"y": 2 - BAD}, {"label": "y", "favorable_value": "2"}),
        ({"target": BAD}, {"label": "target"}),
    ],
)
def test_a_swapped_class_is_refused(outcomes, options):
    content, format, _ = light(NUMBERS)
    draft(content, format, NUMBERS.assign(**outcomes), favorable_class="0", **options)
    with pytest.raises(InputError, match="favorable_class: The class looks swapped"):
        draft(content, format, NUMBERS.assign(**outcomes), favorable_class="1", **options)


def card(*rows):
    return "\n".join(["variable;bin;points", "basepoints;;500", *rows]).encode()


OWNS, IS_LOW = LOANS.home.isin(["own", "mortgage"]), LOANS.debt < 8000


@pytest.mark.parametrize(
    ("rows", "gains"),
    [
        (["debt;< 8000;40", "debt;>= 8000;0"], IS_LOW),
        (["debt;< 10;40", "debt;10 <= x < 8000;40", "debt;8000+;0"], IS_LOW),
        (["debt;[-inf,8000)%,%missing;40", "debt;[8000,inf);0"], IS_LOW),
        (["home;own%,%mortgage;40", "home;rent%,%family;0"], OWNS),
        (["home;['own' 'mortgage'];40", "home;*;0"], OWNS),
        (["home;Own, Mortgage;40", "home;*;0"], OWNS),
        (["band;< 8000;40", "band;>= 8000;0"], IS_LOW),
    ],
)
def test_bins_are_read_as_the_table_shows(rows, gains):
    table = LOANS.assign(band=np.where(IS_LOW, "< 8000", ">= 8000"), truth=507 + 40 * gains)
    drafted, model = draft(card(*rows), "points", table, score_column="truth")
    assert drafted.scoring == {"offset": 7} and (scores_of(model, table) == table.truth).all()


@pytest.mark.parametrize("held", ["0-8k", "under 8k", "< 8k", "$0 - $7,999"])
def test_a_bin_that_is_not_understood_is_no_level(held):
    content = card(f"debt;{held};40", "debt;*;0")
    for table in (None, read_table_for(as_csv(LOANS))):
        with pytest.raises(InputError, match=re.escape(f"Row 3: the bin of 'debt', {held}, is neither")):
            SavedModel(content, "points").draft(table, ())
    schema = Schema.from_json([{"name": "debt", "kind": "category", "values": [held, "other"]}])
    assert Model.stored(content, schema, cutoff=520, format="points").predict(np.array([[0.0]])) == 540


@pytest.mark.parametrize(
    ("rows", "is_unscored"),
    [
        (["debt;[0, 4000);40", "debt;[4000, 8000);0"], ~IS_LOW),
        (["home;own;40", "home;rent;0", "home;family;0"], LOANS.home == "mortgage"),
        (["income;< 40000;0", "income;>= 40000;40", "debt;*;0"], GAPS.income.isna()),
    ],
)
def test_rows_in_no_bin_are_refused_with_their_share(rows, is_unscored):
    with pytest.raises(
        InputError, match=rf"\({is_unscored.mean():.1%}\). Their values of {rows[0].split(';')[0]} "
    ):
        draft(card(*rows), "points", LOANS.assign(income=GAPS.income))


def with_output(formula):
    return f"""<PMML version="4.4"><DataDictionary><DataField name="debt" dataType="double"/>
    </DataDictionary><RegressionModel functionName="classification" normalizationMethod="logit">
    <MiningSchema><MiningField name="debt"/></MiningSchema>
    <Output><OutputField name="raw" feature="probability" value="1"/>
    <OutputField name="pd" feature="transformedValue" dataType="double">{formula}</OutputField></Output>
    <RegressionTable intercept="-2" targetCategory="1"><NumericPredictor name="debt" coefficient="0.0002"/>
    </RegressionTable><RegressionTable intercept="0" targetCategory="0"/></RegressionModel></PMML>""".encode()


def apply(function, *operands):
    parts = (
        f'<FieldRef field="{o}"/>' if isinstance(o, str) else f"<Constant>{o}</Constant>" for o in operands
    )
    return f'<Apply function="{function}">{"".join(parts)}</Apply>'


@pytest.mark.parametrize(
    ("formula", "adjusted"),
    [
        (apply("*", "raw", 1.1), lambda p: np.minimum(1.1 * p, 1)),
        (apply("max", "raw", 0.2), lambda p: np.maximum(p, 0.2)),
        (apply("-", 1, "raw"), lambda p: p),
        (apply("greaterThan", "raw", 0.3), lambda p: p),
        (
            f'<Apply function="+">{apply("greaterThan", "raw", 0.3)}<Constant>1</Constant></Apply>',
            lambda p: p,
        ),
        (apply("*", "raw", "debt"), None),
        (apply("ln", "raw"), None),
        (apply("sin", "raw"), None),
    ],
)
def test_an_output_that_changes_the_score_is_applied_or_refused_by_name(formula, adjusted):
    content, raw = with_output(formula), expit(LOANS.debt / 5000 - 2)
    if adjusted:
        np.testing.assert_allclose(
            scores_of(draft(content, "pmml", LOANS)[1], LOANS), adjusted(raw), atol=1e-12
        )
        return
    with pytest.raises(InputError, match="OutputField 'pd'"):
        draft(content, "pmml", LOANS)
    stored = Model.stored(
        content, Schema.from_json([{"name": "debt", "min": 0, "max": 1}]), "1", format="pmml"
    )
    np.testing.assert_allclose(scores_of(stored, LOANS), raw)


def test_advice_on_a_scorecard_meets_its_output_and_its_offset():
    content = f"""<PMML version="4.4"><DataDictionary><DataField name="debt" dataType="double"/>
    </DataDictionary><Scorecard functionName="regression" initialScore="100">
    <MiningSchema><MiningField name="debt"/></MiningSchema><Output><OutputField name="raw"/>
    <OutputField name="final" feature="transformedValue">{apply("*", "raw", 2)}</OutputField></Output>
    <Characteristics><Characteristic name="debt">
    <Attribute partialScore="60"><SimplePredicate field="debt" operator="lessThan" value="10"/></Attribute>
    <Attribute partialScore="30"><SimplePredicate field="debt" operator="lessThan" value="50"/></Attribute>
    <Attribute partialScore="0"><True/></Attribute></Characteristic></Characteristics></Scorecard></PMML>"""
    schema = Schema.from_json([{"name": "debt", "kind": "integer", "min": 0, "max": 99}])
    model = Model(content.encode(), schema, cutoff=265, format="pmml", scoring={"offset": 7})
    answer = Explainer(model).explain({"debt": 70}, Settings(tau=1))
    assert (answer.input_score, answer.score, answer.counterfactual) == (207, 267, {"debt": 49})
