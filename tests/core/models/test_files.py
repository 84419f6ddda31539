import numpy as np
import pytest

from core.errors import InputError
from core.features.schema import Schema
from core.models.diagnostics import model_warnings
from core.models.model import Model
from tests.core import exporters
from tests.core.models.graphs import DENSE, FEATURES, chain


def test_dense_layers_lower_and_class_0_is_the_complement():
    good, bad = (Model(chain(DENSE), Schema.from_json(FEATURES), label) for label in "10")
    assert good.search == bad.search == "gradient"
    assert good.probability(np.zeros((1, 2))) == pytest.approx(1 / (1 + np.exp(0.5)))
    assert bad.probability(np.zeros((1, 2))) == pytest.approx(1 / (1 + np.exp(-0.5)))


def test_a_jump_keeps_a_graph_from_gradients_and_proofs():
    linear = [step for step in DENSE if step != ("Relu",)]
    plain, jumping = (
        Model(chain(s), Schema.from_json(FEATURES), "1") for s in (linear, [("Floor",), *linear])
    )
    assert (plain.search, plain.is_plain) == ("gradient", True)
    assert (jumping.search, jumping.is_plain) == ("gradient_free", False)


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([("Floor",), *DENSE], "among these operators: Floor."),
        ([*DENSE[:-1], ("Tanh",), ("Abs",)], "does not come from a sigmoid"),
        ([*DENSE, ("Sqrt",)], "not the sigmoid or softmax of one layer"),
    ],
)
def test_a_warning_says_why_a_graph_is_not_lowered(steps, reason):
    (warning,) = model_warnings(Model(chain(steps), Schema.from_json(FEATURES), "1"), None)
    assert warning.code == "not_lowered"
    assert reason in warning.message


@pytest.mark.parametrize("build", [exporters.xgboost, exporters.NETWORKS["logistic_pipeline"]])
def test_trees_and_lowered_networks_get_no_warning(build):
    assert model_warnings(build().model(), build().points()) == []


@pytest.mark.parametrize(
    ("content", "features", "label", "cause"),
    [
        (b"income,debt\n1,2\n", FEATURES, "1", "A table of applicants is not a model's file"),
        (b"some words", FEATURES, "1", "not an ONNX model"),
        (b"", FEATURES, "1", "is empty"),
        (chain(DENSE, external=True), FEATURES, "1", "external_data=False"),
        (chain(DENSE), FEATURES[:1], "1", "width of 2, but the features fill 1"),
        (chain(DENSE[:-1]), FEATURES, "1", "set output to 'logit'"),
        (chain([("Magic",)], domain="com.example"), FEATURES, "1", "com.example.Magic cannot run"),
        (chain([("Magic",)]), FEATURES, "1", "Magic"),
        (chain([("RandomUniformLike",)]), FEATURES, "1", "RandomUniformLike cannot run"),
        (chain(DENSE), FEATURES, "good", "classes are: 0, 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, features, label, cause):
    with pytest.raises(InputError, match=cause):
        Model(content, Schema.from_json(features), label)


def test_null_is_scored_as_the_missing_marker_that_the_encoder_learned():
    from skl2onnx import to_onnx
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    jobs = np.array([["clerk"], ["nurse"], ["?"]] * 10)
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    pipeline.fit(jobs, [1, 1, 0] * 10)
    job = {"name": "job", "kind": "category", "values": ["clerk", "nurse"], "nullable": True}
    model = Model(to_onnx(pipeline, jobs[:1]).SerializeToString(), Schema.from_json([job]), "1")
    expected = pipeline.predict_proba(jobs[:3])[:, 1]
    assert model.probability(np.array([[0], [1], [np.nan]])) == pytest.approx(expected, abs=1e-5)


def test_a_level_that_the_encoder_never_saw_is_named():
    exported = exporters.sklearn_pipeline("logistic")
    housing = {**exporters.LEVELS[0], "values": ["rent", "boat", "own"]}
    with pytest.raises(InputError, match=r"features\.4\.values: .* 'housing': boat\.$"):
        exported.model(features=[*exporters.NUMBERS, housing, exporters.LEVELS[1]])
