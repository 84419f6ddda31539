"""Each way in which an exporter can write scores, against the library that fitted the model."""

import io
from functools import cache

import numpy as np
import onnx
import onnxmltools
import pytest
import torch
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from onnx import TensorProto, helper, numpy_helper
from onnxmltools.convert.common.data_types import FloatTensorType
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn import calibration, ensemble, linear_model, multiclass, naive_bayes, svm
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from xgboost import XGBClassifier

from core import InputError, Model, Schema
from core.models.diagnostics import model_warnings
from tests.core import exporters

pytestmark = pytest.mark.filterwarnings("ignore")

SCHEMA = Schema.from_json([{"name": name, "min": 0, "max": 4} for name in "abc"])
ROWS = np.random.default_rng(0).uniform(0, 4, (200, 3)).astype(np.float32)
POINTS = ROWS.astype(float)
MERIT = ROWS @ [1.2, -1, 0.5] + 0.7 * np.random.default_rng(1).logistic(size=200)
WORDS, NUMBERS = ("good", "not paid"), (5, -1, 2)

LOGISTIC, TREE = linear_model.LogisticRegression(), DecisionTreeClassifier(min_samples_leaf=30)
WITH_PROBABILITIES = {
    "logistic": LOGISTIC,
    "sgd": linear_model.SGDClassifier(loss="log_loss", alpha=0.02, random_state=0),
    "svc_platt": svm.SVC(probability=True, random_state=0),
    "lda": LinearDiscriminantAnalysis(),
    "qda": QuadraticDiscriminantAnalysis(),
    "bayes": naive_bayes.GaussianNB(),
    "neighbors": KNeighborsClassifier(),
    "mlp": MLPClassifier((5,), learning_rate_init=0.05, max_iter=30, random_state=0),
    "forest": ensemble.RandomForestClassifier(3, max_depth=3, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=4),
    "hist": ensemble.HistGradientBoostingClassifier(max_iter=4),
    "ada": ensemble.AdaBoostClassifier(n_estimators=4, random_state=0),
    "bagging": ensemble.BaggingClassifier(LOGISTIC, 2, random_state=0),
    "voting": ensemble.VotingClassifier(
        [("a", LOGISTIC), ("b", TREE)], voting="soft", flatten_transform=False
    ),
    "stacking": ensemble.StackingClassifier([("a", LOGISTIC), ("b", TREE)], cv=2),
    "stacking_svms": ensemble.StackingClassifier(
        [("a", svm.LinearSVC()), ("b", svm.SVC()), ("c", TREE)], cv=2
    ),
    "one_vs_rest": multiclass.OneVsRestClassifier(LOGISTIC),
    "calibrated": calibration.CalibratedClassifierCV(svm.LinearSVC(), cv=2),
    "isotonic": calibration.CalibratedClassifierCV(LOGISTIC, method="isotonic", cv=2),
    "isotonic_tree": calibration.CalibratedClassifierCV(TREE, method="isotonic", cv=2),
    "boosting_from_zero": ensemble.GradientBoostingClassifier(n_estimators=2, init="zero"),
    "grid": GridSearchCV(LOGISTIC, {"C": [1]}, cv=2),
}
WITH_MARGINS = {
    "hinge": linear_model.SGDClassifier(alpha=0.02, random_state=0),
    "ridge": linear_model.RidgeClassifier(),
    "linear_svc": svm.LinearSVC(),
    "svc": svm.SVC(),
    "one_vs_rest_linear_svc": multiclass.OneVsRestClassifier(svm.LinearSVC()),
    "one_vs_rest_svc": multiclass.OneVsRestClassifier(svm.SVC()),
}
WITH_RAW_SCORES = ["logistic", "sgd", "lda", "boosting", "hist", "ada", "bagging", "stacking", "one_vs_rest"]


def labelled(classes):
    return np.array(classes)[np.digitize(MERIT, [1.4] if len(classes) == 2 else [0.5, 2.3])]


@cache
def fit(name, classes):
    return clone((WITH_PROBABILITIES | WITH_MARGINS)[name]).fit(ROWS, labelled(classes))


def export(fitted, dtype=np.float32, **options):
    return to_onnx(fitted, ROWS[:1].astype(dtype), options={id(fitted): options}).SerializeToString()


def from_margins(margins):
    return expit(np.column_stack([-margins, margins])) if margins.ndim == 1 else softmax(margins, axis=1)


def assert_read_as(content, classes, expected, output="probability"):
    for column, label in enumerate(classes):
        model = Model(content, SCHEMA, str(label), output=output)
        assert model.probability(POINTS) == pytest.approx(expected[:, column], abs=2e-4)


def codes(model, reference=None):
    return [notice.code for notice in model_warnings(model, reference) if notice.code != "not_lowered"]


@pytest.mark.parametrize("classes", [WORDS, NUMBERS], ids=["two", "three"])
@pytest.mark.parametrize("name", WITH_PROBABILITIES)
def test_probabilities_as_a_map_as_columns_and_in_float64(name, classes):
    fitted = fit(name, classes)
    for content in (export(fitted), export(fitted, zipmap="columns"), export(fitted, float, zipmap=False)):
        assert_read_as(content, fitted.classes_, fitted.predict_proba(ROWS))


@pytest.mark.parametrize("classes", [WORDS, NUMBERS], ids=["two", "three"])
@pytest.mark.parametrize("name", [*WITH_MARGINS, *WITH_RAW_SCORES])
def test_decision_values(name, classes):
    fitted = fit(name, classes)
    expected = from_margins(fitted.decision_function(ROWS))
    assert_read_as(export(fitted, raw_scores=True), fitted.classes_, expected, "logit")
    if name in WITH_MARGINS:
        assert_read_as(export(fitted), fitted.classes_, expected, "logit")


def test_raw_scores_keep_the_gradient_search_and_the_leaves():
    linear, trees = (
        Model(export(fit(name, WORDS), raw_scores=True), SCHEMA, "good", output="logit")
        for name in ("logistic", "boosting")
    )
    logits = linear.network.logits(torch.tensor(ROWS))[0][:, 0].numpy()
    assert logits == pytest.approx(-fit("logistic", WORDS).decision_function(ROWS), abs=1e-3)
    assert trees.trees.flat.is_logit


def test_raw_scores_of_an_svc_with_probabilities_give_either():
    fitted = fit("svc_platt", WORDS)
    content = export(fitted, raw_scores=True)
    assert_read_as(content, fitted.classes_, fitted.predict_proba(ROWS))
    assert_read_as(content, fitted.classes_, from_margins(fitted.decision_function(ROWS)), "logit")


def test_a_calibrated_svc_with_probabilities_of_its_own():
    fitted = calibration.CalibratedClassifierCV(svm.SVC(probability=True), cv=2).fit(ROWS, labelled(WORDS))
    assert_read_as(export(fitted), WORDS, fitted.predict_proba(ROWS))


def test_class_options_and_true_as_a_class():
    fitted = fit("logistic", WORDS)
    expected = fitted.predict_proba(ROWS)
    assert_read_as(export(fitted, nocl=True), [0, 1], expected)
    assert_read_as(export(fitted, zipmap=False, output_class_labels=True), WORDS, expected)
    assert_read_as(export(fit("logistic", (False, True)), zipmap="columns"), [False, "true"], expected)


def test_neighbors_weighted_by_distance():
    fitted = KNeighborsClassifier(weights="distance").fit(ROWS + np.float32(0.1), labelled(WORDS))
    assert_read_as(export(fitted), WORDS, fitted.predict_proba(ROWS))


def test_neighbors_by_onnxruntimes_own_operator():
    fitted = fit("neighbors", WORDS)
    assert_read_as(export(fitted, optim="cdist"), WORDS, fitted.predict_proba(ROWS))


def test_discriminant_analysis_in_a_pipeline_is_corrected_with_a_warning():
    fitted = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()).fit(ROWS, labelled(WORDS))
    assert_read_as(export(fitted), WORDS, fitted.predict_proba(ROWS))
    assert codes(Model(export(fitted), SCHEMA, "good")) == ["assumed_discriminant_analysis"]


@pytest.mark.parametrize(
    ("estimator", "cure"),
    [
        (svm.SVC(decision_function_shape="ovo"), "decision_function_shape='ovr'"),
        (ensemble.BaggingClassifier(svm.LinearSVC(), 3), "raw_scores"),
    ],
)
def test_a_file_without_a_score_per_class_is_refused_with_the_cure(estimator, cure):
    with pytest.raises(InputError, match=cure):
        Model(export(estimator.fit(ROWS, labelled(NUMBERS))), SCHEMA, "5", output="logit")


FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def lightgbm(classes, **options):
    options = {"n_estimators": 8, "num_leaves": 4, "n_jobs": 1, "verbose": -1} | options
    return LGBMClassifier(**options).fit(ROWS, labelled(classes))


@pytest.mark.parametrize("classes", [WORDS, NUMBERS], ids=["two", "three"])
@pytest.mark.parametrize("options", [{}, {"boosting_type": "dart"}, FOREST], ids=["gbdt", "dart", "rf"])
def test_lightgbm(options, classes):
    fitted, inputs = lightgbm(classes, **options), [("x", FloatTensorType([None, 3]))]
    for form in ({}, {"zipmap": False, "split": 2}):
        content = onnxmltools.convert_lightgbm(fitted, initial_types=inputs, **form).SerializeToString()
        assert_read_as(content, fitted.classes_, fitted.predict_proba(ROWS))
        assert codes(Model(content, SCHEMA, str(classes[0]))) == []


def test_a_forest_whose_leaves_are_all_positive():
    fitted = LGBMClassifier(
        n_estimators=4, num_leaves=2, n_jobs=1, verbose=-1, min_child_samples=60, **FOREST
    )
    fitted.fit(ROWS, (MERIT > -1.5).astype(int))
    assert fitted.predict_proba(ROWS)[:, 1].min() > 0.5
    assert_read_as(exporters.export_lightgbm(fitted, 3), [0, 1], fitted.predict_proba(ROWS))


def test_the_booster_of_a_forest_gets_a_warning_and_fast_boosting_none():
    forest, *boosted = (
        Model(exporters.export_lightgbm(lightgbm((0, 1), **options).booster_, 3), SCHEMA, "1")
        for options in (FOREST, *({"learning_rate": rate} for rate in (0.01, 0.1, 0.3, 1)))
    )
    assert codes(forest) == ["forest_not_averaged"]
    assert not any(map(codes, boosted))


@pytest.mark.parametrize(
    ("options", "output"),
    [
        ({"base_score": 0.3}, "probability"),
        ({"num_parallel_tree": 2, "subsample": 0.7}, "probability"),
        ({"num_parallel_tree": 3, "subsample": 0.7}, "probability"),
        ({"objective": "multi:softprob", "num_class": 2}, "probability"),
        ({"objective": "multi:softmax", "num_class": 2}, "logit"),
    ],
    ids=str,
)
def test_xgboost_and_its_booster(options, output):
    fitted = XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1, **options).fit(ROWS, labelled((0, 1)))
    for source in (fitted, fitted.get_booster()):
        assert_read_as(exporters.export_xgboost(source, 3), [0, 1], fitted.predict_proba(ROWS), output)


@pytest.mark.parametrize(
    ("classes", "options"),
    [(WORDS, {"boost_from_average": True}), ((1, 2), {}), ((0, 1), {"class_names": [1, 0]}), (NUMBERS, {})],
    ids=str,
)
def test_catboost(classes, options):
    quiet = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    fitted = CatBoostClassifier(4, 0.5, 2, **quiet, **options).fit(ROWS, labelled(classes))
    assert_read_as(exporters.export_catboost(fitted, 3), fitted.classes_, fitted.predict_proba(ROWS))


class Network(nn.Module):
    """`head` makes the outputs from the logits and the hidden layer."""

    def __init__(self, width, head=lambda logits, hidden: logits, middle=()):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.body, self.last = nn.Sequential(nn.Linear(3, 6), *middle, nn.Tanh()), nn.Linear(6, width)
        self.head = head

    def forward(self, rows):
        hidden = self.body(rows)
        return self.head(3 * self.last(hidden), hidden)

    def expected(self):
        logits = 3 * self.eval().last(self.body(torch.tensor(ROWS))).detach().numpy()
        return from_margins(logits.squeeze())

    def export_in_training(self, dynamo):
        example = (torch.tensor(ROWS[:8]),)
        if dynamo:
            return torch.onnx.export(self.train(), example, verbose=False).model_proto.SerializeToString()
        mode = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
        torch.onnx.export(self.train(), example, file := io.BytesIO(), dynamo=False, **mode)
        return file.getvalue()


HEADS = {
    "log_softmax": (2, lambda z, hidden: z.log_softmax(1)),
    "log_of_softmax": (3, lambda z, hidden: z.softmax(1).log()),
    "log_sigmoid": (1, lambda z, hidden: nn.functional.logsigmoid(z)),
    "sigmoid": (1, lambda z, hidden: z.sigmoid()),
    "logit_then_probability": (1, lambda z, hidden: (z, z.sigmoid())),
    "probabilities_then_logits": (2, lambda z, hidden: (z.softmax(1), z)),
    "embedding_first": (1, lambda z, hidden: (hidden, z.sigmoid(), z)),
}


@pytest.mark.parametrize("name", HEADS)
def test_torch_heads_are_read_as_probabilities_and_as_logits(name):
    network = Network(*HEADS[name])
    content, expected = exporters.export_torch(network, 3), network.expected()
    for output in ("probability", "logit"):
        assert_read_as(content, range(expected.shape[1]), expected, output)
        assert Model(content, SCHEMA, "1", output=output).search == "gradient"


def test_a_torch_head_with_an_output_per_class():
    network = Network(2, lambda z, hidden: z.softmax(1).unbind(1))
    assert_read_as(exporters.export_torch(network, 3), [0, 1], network.expected())


def test_two_opposite_logits_from_torch_meet_a_softmax():
    network = Network(1, lambda z, hidden: torch.cat([-z, z], 1))
    expected = softmax(network(torch.tensor(ROWS)).detach().numpy(), axis=1)
    assert_read_as(exporters.export_torch(network, 3), [0, 1], expected, "logit")


def test_two_outputs_that_could_each_be_the_score_get_a_warning():
    content = exporters.export_torch(Network(2, lambda z, hidden: z.sigmoid().unbind(1)), 3)
    assert codes(Model(content, SCHEMA, "1")) == ["several_outputs"]


@pytest.mark.parametrize("dynamo", [False, True])
def test_training_mode_is_switched_off_with_a_warning(dynamo):
    network = Network(1, middle=[nn.BatchNorm1d(6), nn.Dropout(0.4)])
    network(torch.tensor(ROWS))
    content = network.export_in_training(dynamo)
    assert_read_as(content, [0, 1], network.expected(), "logit")
    model = Model(content, SCHEMA, "1", output="logit")
    assert (codes(model), model.search) == (["training_mode"], "gradient")


def test_a_score_that_depends_on_other_rows_is_refused_unless_it_is_stored():
    network = Network(1, lambda z, hidden: z - z.mean(0))
    content = exporters.export_torch(network, 3)
    with pytest.raises(InputError, match="other rows of the batch"):
        Model(content, SCHEMA, "1", output="logit")
    stored = Model.stored(content, SCHEMA, "0", output="logit")
    expected = (-network(torch.tensor(ROWS))).sigmoid().detach().numpy()[:, 0]
    assert stored.probability(POINTS) == pytest.approx(expected, abs=1e-5)
    assert codes(stored) == ["file_no_longer_accepted"]


def test_a_stored_model_is_read_right_where_it_can_be():
    fitted = fit("logistic", WORDS)
    stored = Model.stored(export(fitted, zipmap="columns"), SCHEMA, "good")
    assert stored.probability(POINTS) == pytest.approx(fitted.predict_proba(ROWS)[:, 0], abs=1e-5)
    assert codes(stored) == []


@pytest.mark.parametrize(
    ("name", "columns"), [("logistic", [1, 0]), ("logistic", [0]), ("boosting", [2, 0, 1])]
)
def test_the_label_output_shows_the_order_of_the_columns(name, columns):
    fitted = fit(name, WORDS if len(columns) < 3 else NUMBERS)
    proto = onnx.load_model_from_string(export(fitted, zipmap=False))
    proto.graph.initializer.append(numpy_helper.from_array(np.array(columns), "order"))
    proto.graph.node.append(helper.make_node("Gather", ["probabilities", "order"], ["shuffled"], axis=1))
    proto.graph.output[1].CopyFrom(helper.make_tensor_value_info("shuffled", TensorProto.FLOAT, None))
    assert_read_as(proto.SerializeToString(), fitted.classes_, fitted.predict_proba(ROWS))


def linear(weights, bias, output="logit"):
    layer = nn.Linear(3, 1)
    layer.load_state_dict({"weight": torch.tensor([weights]), "bias": torch.tensor([bias])})
    return Model(exporters.export_torch(layer, 3), SCHEMA, "1", output=output)


@pytest.mark.parametrize(
    ("weights", "bias", "alone", "with_data"),
    [
        ([1.2, -1, 0.5], -1.4, [], []),
        ([30, -20, 5], 600, ["logits_look_like_points"], ["logits_look_like_points", "approves_all"]),
        ([10, 10, 5], 0.0, ["logits_look_like_points"], ["logits_look_like_points", "approves_all"]),
        ([40, -40, 0], 0.0, [], ["logits_look_like_points"]),
        (
            [0.1, 0.1, 0],
            0.1,
            ["logits_look_like_probabilities"],
            ["logits_look_like_probabilities", "approves_all"],
        ),
        ([0.3, 0.1, 0], -4, [], ["approves_none"]),
    ],
)
def test_warnings_about_the_scale_and_the_decisions(weights, bias, alone, with_data):
    model = linear(weights, bias)
    assert (codes(model), codes(model, POINTS)) == (alone, with_data)


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (lambda: export(fit("logistic", (0, 1))), "the features' order"),
        (lambda: export(fit("hist", (0, 1))), "histogram boosting"),
        (lambda: export(fit("calibrated", (0, 1))), "CalibratedClassifierCV"),
        (
            lambda: exporters.export_xgboost(XGBClassifier(n_estimators=2).fit(ROWS, MERIT > 1), 3),
            "sparse one-hot",
        ),
        (lambda: exporters.export_lightgbm(lightgbm((0, 1)), 3), "the features' order"),
    ],
)
def test_a_failed_check_names_every_cause_and_the_likeliest_first(content, first):
    with pytest.raises(InputError) as raised:
        Model(content(), SCHEMA, "1").check([{"input": {"a": 1, "b": 1, "c": 1}, "score": 0.987}])
    causes = ["the features' order", "histogram boosting", "CalibratedClassifierCV", "sparse one-hot"]
    assert min(causes, key=str(raised.value).index) == first
