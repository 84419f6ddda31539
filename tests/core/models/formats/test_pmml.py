import itertools
import json
import random
import shutil

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import expit

from core.errors import InputError
from core.features.schema import Schema
from core.models.formats import read
from core.models.model import Model
from tests.core.models.formats.pmml_files import (
    BINS,
    BY_HOME,
    DISCRETIZE,
    FEATURES,
    HOMES,
    LINEAR,
    RANGE,
    derive,
    document,
    level,
    numeric,
    regression,
    scorecard,
    simple,
)
from tests.core.models.formats.scoring import around, category, convert, refusal, scores
from tests.core.models.formats.tables import draft, points_of

ROWS = [
    {"x": x, "y": y, "home": home}
    for x, y, home in itertools.product(
        [None, -9, -1, 0.5, 1, 2, 3.5, 7, *around([0.1])[5:10], np.nextafter(1, 0), np.nextafter(1, 2)],
        [None, 0.25, 1, 2],
        [None, *HOMES, "boat"],
    )
]


@pytest.fixture(scope="module")
def pypmml():
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    module = pytest.importorskip("pypmml")
    yield module
    module.PMMLContext.shutdown()


def among(field, operator, items, kind="string"):
    array = f'<Array type="{kind}">{items}</Array>'
    return f'<SimpleSetPredicate field="{field}" booleanOperator="{operator}">{array}</SimpleSetPredicate>'


def compound(operator, *predicates):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(predicates)}</CompoundPredicate>'


def apply(function, *arguments, more=""):
    def expression(a):
        if not isinstance(a, str):
            return f'<Constant dataType="double">{a}</Constant>'
        return a if a.startswith("<") else f'<FieldRef field="{a}"/>'

    return f'<Apply function="{function}" {more}>{"".join(map(expression, arguments))}</Apply>'


def assert_agrees(pypmml, content, features=FEATURES, rows=ROWS):
    frame = pd.DataFrame(rows).astype({"x": float, "y": float})
    data = [[None if pd.isna(cell) else cell for cell in row] for row in frame.to_numpy().tolist()]
    answer = pypmml.Model.fromString(content.decode()).predict(
        json.dumps({"columns": list(frame), "data": data})
    )
    answer = pd.DataFrame(**json.loads(answer))
    parsed, found = read(content, "pmml"), scores(content, "pmml", features, rows)
    assert np.isfinite(found).any()
    if parsed.output == "points":
        np.testing.assert_array_equal(found[:, 0], answer["predicted_target"].astype(float))
    elif parsed.classes == ["0", "1"]:
        np.testing.assert_allclose(found[:, 1], answer["predicted_target"].astype(float), rtol=0, atol=1e-6)
    else:
        expected = answer[[f"probability_{label}" for label in parsed.classes]].astype(float)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


OPERATORS = ["equal", "notEqual", "lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual"]
PREDICATES = [
    *(
        simple(field, operator, value)
        for operator in OPERATORS
        for field, value in [("x", 0.1), ("x", 1), ("y", 1)]
    ),
    *(simple(field, operator) for operator in ("isMissing", "isNotMissing") for field in ("x", "y", "home")),
    simple("home", "equal", "rent"),
    simple("home", "notEqual", "own"),
    among("home", "isIn", 'own "with parents"'),
    among("home", "isNotIn", '"rent" own'),
    among("x", "isIn", "1 3.5", "real"),
    "<False/>",
]
VALUES = "".join(f'<Value value="{home}"/>' for home in HOMES)


def random_predicate(draw, depth):
    if not depth or draw.random() < 0.3:
        return draw.choice(PREDICATES)
    parts = [random_predicate(draw, depth - 1) for _ in range(draw.randint(2, 3))]
    return compound(draw.choice(["and", "or"]), *parts)


def test_every_simple_predicate(pypmml):
    for start in range(0, len(PREDICATES), 10):
        assert_agrees(
            pypmml, scorecard(*([p, "<True/>"] for p in PREDICATES[start : start + 10]), version="4.1")
        )


@pytest.mark.parametrize("seed", range(6))
def test_the_first_true_of_random_compound_predicates_wins(pypmml, seed):
    draw = random.Random(seed)
    card = [[random_predicate(draw, 2) for _ in range(4)] + ["<True/>"] * bool(index) for index in range(5)]
    assert_agrees(
        pypmml, scorecard(*card), [{**FEATURES[0], "encoding": ["index", "one_hot"][seed % 2]}, *FEATURES[1:]]
    )


@pytest.mark.parametrize(
    "treatment",
    [
        {"x_mining": 'missingValueReplacement="1"', "home_mining": 'missingValueReplacement="own"'},
        {"x": RANGE, "home": VALUES},
        {"x": RANGE, "x_mining": 'invalidValueTreatment="asIs"'},
        {"x": RANGE, "x_mining": 'invalidValueTreatment="asMissing" missingValueReplacement="3"'},
        {"x": RANGE, "x_mining": 'invalidValueTreatment="asValue" invalidValueReplacement="1"'},
        {"home": VALUES, "home_mining": 'invalidValueTreatment="asMissing"'},
        {"x": '<Value value="-9" property="missing"/><Value value="7" property="invalid"/>'},
        {"x_mining": 'outliers="asExtremeValues" lowValue="0.5" highValue="2"'},
        {"x_mining": 'outliers="asMissingValues" lowValue="0.5" highValue="2"'},
        {"x_mining": 'missingValueTreatment="returnInvalid"'},
        {"x_type": "float"},
    ],
    ids=str,
)
def test_missing_invalid_and_outlying_values(pypmml, treatment):
    assert_agrees(pypmml, scorecard(BINS, BY_HOME, [simple("x", "lessOrEqual", 0.1), "<True/>"], **treatment))
    assert_agrees(pypmml, regression("logit", LINEAR, "", **treatment))


MAP = """<MapValues outputColumn="out" defaultValue="0.2" mapMissingTo="3">
<FieldColumnPair field="home" column="h"/>{}
<InlineTable><row><h>own</h><k>1</k><out>1.5</out></row><row><h>rent</h><k>2</k><out>-1</out></row>
</InlineTable></MapValues>"""
NORM = """<NormContinuous field="x" {}><LinearNorm orig="0" norm="0"/><LinearNorm orig="1" norm="2"/>
<LinearNorm orig="3" norm="2.5"/></NormContinuous>"""


@pytest.mark.parametrize(
    "expression",
    [
        DISCRETIZE,
        MAP.format(""),
        MAP.format('<FieldColumnPair field="y" column="k"/>'),
        NORM.format('mapMissingTo="1"'),
        NORM.format('outliers="asExtremeValues"'),
        NORM.format('outliers="asMissingValues"'),
        '<NormDiscrete field="home" value="rent" mapMissingTo="2"/>',
        '<FieldRef field="x" mapMissingTo="2"/>',
        apply("/", apply("-", "x", 1), "y", more='mapMissingTo="0"'),
        apply("*", DISCRETIZE, apply("+", MAP.format(""), 1)),
        apply("+", apply("ln", "y"), apply("sqrt", apply("abs", "x"))),
        apply("-", apply("pow", apply("log10", "y"), 2), apply("exp", apply("floor", apply("/", "x", 4)))),
        apply("max", apply("min", "x", 2), "y"),
        apply("if", apply("isMissing", "x"), 3, apply("ceil", "x")),
        apply("if", apply("greaterThan", "x", "y"), "y"),
    ],
    ids=lambda expression: expression[:70],
)
def test_derived_fields(pypmml, expression):
    bins = [simple("d", "isMissing"), simple("d", "lessThan", 0.9), simple("d", "lessThan", 2), "<True/>"]
    assert_agrees(pypmml, scorecard(bins, derived=derive(expression)))
    assert_agrees(
        pypmml, regression("logit", numeric("d", 0.3) + level("own", 1), "", derived=derive(expression))
    )


@pytest.mark.parametrize("function", ["and", "or"])
def test_a_condition_in_a_formula(pypmml, function):
    condition = apply(function, apply("lessThan", "x", 1), apply("not", apply("isIn", "y", 1, 2)))
    content = regression("logit", numeric("d", 0.3), "", derived=derive(apply("if", condition, 2, "x")))
    # The standard gives no result for an unknown condition, where pypmml takes it to be false.
    assert_agrees(pypmml, content, rows=[row for row in ROWS if None not in row.values()])
    assert np.isnan(scores(content, "pmml", FEATURES, [{}])).all()


@pytest.mark.parametrize(
    ("operator", "holds"),
    [
        ("surrogate", lambda truths: next((truth for truth in truths if truth is not None), False)),
        ("xor", lambda truths: None not in truths and sum(truths) % 2 == 1),
    ],
)
def test_surrogate_and_xor_follow_the_standard(operator, holds):
    """pypmml's scorecards get both wrong, so the truth tables are spelled out here."""
    parts = [simple("x", "lessThan", 1), simple("y", "equal", 2), simple("home", "equal", "own")]
    found = scores(scorecard([compound(operator, *parts), "<True/>"]), "pmml", FEATURES, ROWS)[:, 0]
    tests = {"x": lambda x: bool(x < 1), "y": lambda y: y == 2, "home": lambda home: home == "own"}
    truths = [[None if value is None else tests[name](value) for name, value in row.items()] for row in ROWS]
    assert found == pytest.approx([1.8 if holds(row) else 2.8 for row in truths])


def test_a_value_in_no_interval_gets_the_default_of_discretize():
    """pypmml gives it `mapMissingTo` instead."""
    derived = derive(DISCRETIZE.replace('defaultValue="5"', 'defaultValue="-1"'))
    content = scorecard([simple("d", "equal", -1), simple("d", "equal", 5)], derived=derived)
    assert scores(content, "pmml", FEATURES, [{"x": 9}, {}])[:, 0] == pytest.approx([1.8, 2.8])


def test_ordinal_levels_formulas_for_points_and_a_rescaled_target(pypmml):
    points = f"<ComplexPartialScore>{apply('*', 'y', 4)}</ComplexPartialScore>"
    formula = f"<Attribute>{simple('y', 'isNotMissing')}{points}</Attribute>"
    targets = '<Targets><Target field="target" rescaleFactor="2" rescaleConstant="100"/></Targets>'
    assert_agrees(pypmml, scorecard([formula, "<True/>"], targets=targets))
    ranked = scorecard(
        [simple("home", "greaterThan", "own"), "<True/>"], home=VALUES.replace("with parents", "a")
    )
    found = scores(
        ranked, "pmml", [category("home", ["a", "own", "rent"])], [{"home": h} for h in ("own", "rent", "a")]
    )
    assert found[:, 0] == pytest.approx([2.8, 1.8, 1.8])


INTERACTION = '<PredictorTerm coefficient="0.1"><FieldRef field="x"/><FieldRef field="y"/></PredictorTerm>'


@pytest.mark.parametrize(
    "content",
    [
        *(
            regression(m, LINEAR, "")
            for m in ("logit", "probit", "cloglog", "loglog", "cauchit", "none", "softmax")
        ),
        regression("logit", "", LINEAR),
        regression("logit", LINEAR, function="regression"),
        regression("softmax", LINEAR, numeric("x", 0.05, 2) + level("rent", 1) + INTERACTION, ""),
        regression("simplemax", numeric("y", 1), numeric("y", 0.5, 2)),
    ],
    ids=range(11),
)
def test_regressions(pypmml, content):
    assert_agrees(pypmml, content)


@pytest.mark.parametrize(
    "more", [{}, {"x": RANGE, "x_mining": 'missingValueReplacement="1"', "home": VALUES}]
)
def test_a_drafted_logistic_regression_lowers_to_a_linear_network(more):
    content = regression("logit", LINEAR, "", **more)
    features = read(content, "pmml").draft_features()
    model = Model(convert(content, "pmml", features), Schema.from_json(features), "0")
    assert model.network is not None and not model.network.layers


def test_a_scorecard_is_one_ensemble_and_drafts_its_features():
    from_18 = compound("and", simple("y", "greaterOrEqual", 18), simple("y", "lessThan", 30))
    card = [
        BINS,
        [from_18, simple("y", "greaterOrEqual", 30), simple("y", "equal", -1)],
        [among("home", "isIn", "own rent")],
    ]
    content = scorecard(*card, attributes='baselineScore="1"', x=RANGE)
    parsed = read(content, "pmml")
    assert (parsed.output, parsed.reason_codes) == ("points", {"x": "R0", "y": "R1", "home": "R2"})
    assert parsed.draft_features() == [
        {"name": "x", "kind": "real", "min": 0, "max": 3, "step": 1, "nullable": True, "reason_code": "R0"},
        {
            "name": "y",
            "kind": "real",
            "min": 18,
            "max": 36,
            "step": 1,
            "special_values": [-1],
            "reason_code": "R1",
        },
        {"name": "home", "kind": "category", "values": ["own", "rent"], "reason_code": "R2"},
    ]
    graph = onnx.load_from_string(convert(content, "pmml", parsed.draft_features())).graph
    assert [node.op_type for node in graph.node] == ["TreeEnsemble", "Add"]


CARD = scorecard(BINS)
USES_D = [simple("d", "lessThan", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CARD.replace(b"Scorecard", b"MiningModel"), "A PMML MiningModel is not supported"),
        (CARD.replace(b'version="4.4"', b'version="3.2"'), "PMML 3.2"),
        (CARD.replace(b"<Scorecard", b'<Scorecard isScorable="false"'), "isScorable"),
        (CARD.replace(b'partialScore="1.1"', b'partialScore="1,1"'), "number as its partialScore"),
        (CARD.replace(b"lessThan", b"near"), "the operator near"),
        (CARD[:-20], "not well-formed"),
        (b"<html></html>", "not PMML"),
        (regression("none", LINEAR, function="regression"), "functionName regression"),
        (regression("logit", LINEAR, LINEAR, ""), "logit with 3 classes"),
        (scorecard(USES_D), "reads 'd'"),
        (scorecard(USES_D, derived=derive(apply("concat", "home"))), "the function concat"),
        (scorecard(USES_D, derived=derive('<Lag field="x"/>')), "the expression Lag"),
        (scorecard(USES_D, derived=derive(apply("+", "d", 1))), "'d' depends on itself"),
        (CARD.replace(b"<PMML", b'<!DOCTYPE PMML [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><PMML'), "entities"),
        (CARD.replace(b"<Header/>", b"<a>" * 101 + b"</a>" * 101), "nested over 100 deep"),
        (CARD.replace(b"<Header/>", b"<a/>" * 200_000), "over 200,000 elements"),
        (CARD + b" " * 20_000_000, "up to 20,000,000 bytes"),
    ],
    ids=range(17),
)
def test_what_cannot_be_used_is_refused_by_name(content, message):
    error = refusal(content, "pmml")
    assert error.startswith("file_id: ") and message in error


PARAMETERS = {
    "p0": [],
    "p1": [("x", 1)],
    "p2": [("y", 2)],
    "p3": [("home", "own")],
    "p4": [("home", "rent"), ("x", 1), ("y", 2)],
}
COMPLETE = [row for row in ROWS if None not in row.values()]


def general(attributes, *labels, classes="ab", function="classification"):
    """A `GeneralRegressionModel` as R and KNIME lay it out, with coefficients for each of `labels`."""
    cells = [
        f'<PPCell value="{value}" predictorName="{field}" parameterName="{name}"/>'
        for name, parts in PARAMETERS.items()
        for field, value in parts
    ]
    betas = [
        f'<PCell parameterName="{name}" df="1" beta="{(at - 1.5 - index) / 20}"'
        + (f' targetCategory="{label}"/>' if label else "/>")
        for index, label in enumerate(labels)
        for at, name in enumerate(PARAMETERS)
    ]
    names = "".join(f'<Parameter name="{name}"/>' for name in PARAMETERS)
    body = f"""<!-- {" ".join(f'targetCategory="{label}"' for label in classes)} -->
    <ParameterList>{names}</ParameterList><FactorList><Predictor name="home"/></FactorList>
    <CovariateList><Predictor name="x"/><Predictor name="y"/></CovariateList>
    <PPMatrix>{"".join(cells)}</PPMatrix><ParamMatrix>{"".join(betas)}</ParamMatrix>"""
    return document("GeneralRegressionModel", f'functionName="{function}" {attributes}', body)


GLM = 'modelType="generalizedLinear" distribution="binomial" linkFunction="{}"'
MULTINOMIAL = 'modelType="multinomialLogistic"'


@pytest.mark.parametrize(
    "content",
    [
        *(general(GLM.format(link), None, function="regression") for link in ("logit", "probit", "cloglog")),
        general(GLM.format("logit") + ' offsetValue="0.4"', None, function="regression"),
        general(GLM.format("logit") + ' offsetVariable="y"', None, function="regression"),
        general(GLM.format("probit") + ' targetReferenceCategory="a"', "b"),
        general(GLM.format("logit"), "a"),
        general(MULTINOMIAL + ' targetReferenceCategory="a"', "b"),
        general(MULTINOMIAL, "a", "b", classes="abc"),
    ],
    ids=range(9),
)
def test_general_regressions(pypmml, content):
    assert_agrees(pypmml, content, rows=COMPLETE)
    assert np.isnan(scores(content, "pmml", FEATURES, [{"x": 1, "y": 1}])).all()


def test_the_class_with_coefficients_is_the_event_wherever_it_is_listed():
    """R names no reference class, and lists the event last."""
    content = general(GLM.format("logit"), "b")
    [chances] = scores(content, "pmml", FEATURES, [{"x": 2, "y": 1, "home": "own"}])
    expected = expit((-1.5 - 0.5 * 2 + 0.5 + 1.5) / 20)
    assert chances[read(content, "pmml").classes.index("b")] == pytest.approx(expected)


def define(name, parameters, body):
    fields = "".join(f'<ParameterField name="{parameter}"/>' for parameter in parameters)
    return f'<DefineFunction name="{name}" optype="categorical">{fields}{body}</DefineFunction>'


def with_functions(content, *functions):
    dictionary = f"</DataDictionary><TransformationDictionary>{''.join(functions)}</TransformationDictionary>"
    return content.replace(b"</DataDictionary>", dictionary.encode())


def as_sas_writes_it():
    """SAS cuts a level to a width and puts it in capitals, and writes that width as a constant."""
    width, kind = "<Constant>FMTWIDTH</Constant>", 'optype="categorical" dataType="string"'
    cut = apply("substring", "AnyCInput", 1, width)
    derived = derive(apply("SAS-EM-String-Normalize", 6, "home"), "h", kind)
    derived += derive(apply("SAS-EM-String-Normalize", 12, apply("SAS-FORMAT-BESTw", 12, "y")), "n", kind)
    terms = numeric("x", 0.2) + level("OWN", 0.5, "h") + level("WITH P", -1, "h") + level("2", 0.7, "n")
    return with_functions(
        regression("logit", terms, "", derived=derived),
        define(
            "SAS-EM-String-Normalize", ["FMTWIDTH", "AnyCInput"], apply("trimBlanks", apply("uppercase", cut))
        ),
        define("SAS-FORMAT-BESTw", ["FMTWIDTH", "AnyNInput"], apply("formatNumber", "AnyNInput", width)),
    )


def test_sas_functions_around_text_keep_the_tables_own_levels():
    table = pd.DataFrame(itertools.product([0.5, 2, 7], [1, 2, 3], HOMES), columns=["x", "y", "home"])
    _, model = draft(as_sas_writes_it(), "pmml", table, unfavorable_class="b")
    assert sorted(model.schema.features[2].values) == HOMES
    by_home = table.home.map({"own": 0.5, "rent": 0, "with parents": -1})
    expected = expit(0.3 + 0.2 * table.x + by_home + 0.7 * (table.y == 2))
    np.testing.assert_allclose(model.predict(points_of(table, model)), expected)


def test_a_defined_function_has_its_own_names(pypmml):
    twice = define("twice", ["y"], apply("*", "y", 2)).replace("categorical", "continuous")
    derived = derive(apply("+", apply("twice", "x"), "y"))
    assert_agrees(pypmml, with_functions(regression("logit", numeric("d", 0.1), "", derived=derived), twice))


def test_functions_that_never_end_or_that_shorten_a_number_are_refused(monkeypatch):
    monkeypatch.setattr("core.models.formats.pmml.expressions.MAX_EXPRESSIONS", 5000)
    content = regression("logit", numeric("d", 1), "", derived=derive(apply("f0", "x")))
    assert "calls itself" in refusal(with_functions(content, define("f0", "a", apply("f0", "a"))), "pmml")
    chain = [define(f"f{n}", "a", apply(f"f{n + 1}", apply(f"f{n + 1}", "a"))) for n in range(40)]
    endless = with_functions(content, *chain, define("f40", "a", '<FieldRef field="a"/>'))
    assert "too long" in refusal(endless, "pmml")
    cut = with_functions(content, define("f0", "a", apply("substring", "a", 1, 2)))
    assert "shorten a number" in refusal(cut, "pmml", FEATURES)


def with_points(formula):
    fields = f"""<Output><OutputField name="pd" feature="probability" value="b"/>
    <OutputField name="odds" feature="transformedValue">{apply("/", apply("-", 1, "pd"), "pd")}</OutputField>
    <OutputField name="score" feature="transformedValue">{formula}</OutputField></Output><LocalT"""
    return regression("logit", LINEAR, "").replace(b"<LocalT", fields.encode())


SCALED = apply("+", 500, apply("*", 28.85, apply("ln", "odds")))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (SCALED, lambda points: points),
        (apply("round", SCALED), np.round),
        (apply("min", SCALED, 510), lambda points: np.minimum(points, 510)),
    ],
    ids=range(3),
)
def test_an_output_in_points_is_the_score_unless_a_class_is_named(formula, expected):
    table = pd.DataFrame(COMPLETE)
    log_odds = 0.3 + 0.2 * table.x - 0.4 * table.y + 0.5 * (table.home == "own")
    log_odds -= 0.25 * (table.home == "with parents")
    _, model = draft(with_points(formula), "pmml", table, cutoff=500)
    np.testing.assert_allclose(model.predict(points_of(table, model)), expected(500 - 28.85 * log_odds))
    assert model.output == "points" and (model.network is not None or formula != SCALED)
    _, model = draft(with_points(formula), "pmml", table, unfavorable_class="b")
    np.testing.assert_allclose(model.predict(points_of(table, model)), expit(log_odds))


def test_points_that_are_more_than_a_scale_are_not_passed_over():
    content = with_points(apply("*", 110, apply("sqrt", "odds")))
    with pytest.raises(InputError, match=r"OutputField 'score'.*give the cutoff in its points"):
        draft(content, "pmml", pd.DataFrame(COMPLETE), unfavorable_class="b")


@pytest.mark.parametrize(
    "content",
    [
        regression("logit", numeric("x", "1e999"), ""),
        regression("logit", numeric("x", "1e-320"), ""),
        scorecard([simple("x", "lessThan", "-inf"), simple("x", "lessThan", 1)]),
        scorecard([simple("x", "lessThan", 0), simple("x", "lessOrEqual", "1e308")]),
    ],
    ids=range(4),
)
def test_extreme_numbers_still_give_a_valid_draft(content):
    [feature] = Schema.from_json(read(content, "pmml").draft_features()).features
    assert np.isfinite([feature.min, feature.max, *feature.special_values]).all()
