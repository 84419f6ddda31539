import json

import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from scipy.special import expit

from core.features.schema import Schema
from core.models.formats import read
from core.models.model import Model
from tests.core.models.formats.scoring import (
    FEATURES,
    HOMES,
    applicants,
    category,
    convert,
    number,
    refusal,
    scores,
    with_edge_rows,
)
from tests.core.models.formats.xgboost_files import fit

NUMBERS = ["net income", "debt"]
NUMERIC = [number(name) for name in NUMBERS]


def saved(model, tmp_path, suffix="json"):
    model.save_model(tmp_path / f"model.{suffix}")
    return (tmp_path / f"model.{suffix}").read_bytes()


def raw(model):
    return bytes(model.get_booster().save_raw("json"))


def edge_rows(content, frame):
    trees = json.loads(content)["learner"]["gradient_booster"]
    trees = trees.get("gbtree", trees)["model"]["trees"]
    splits = [
        s
        for t in trees
        for s in zip(t["split_indices"], t["split_conditions"], t["left_children"], strict=True)
    ]
    return with_edge_rows(
        frame, {n: [v for c, v, left in splits if left > 0 and frame.columns[c] == n] for n in NUMBERS}
    )


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"base_score": 0.07, "max_cat_to_onehot": 8}),
        (2, {"objective": "reg:logistic"}),
        (2, {"booster": "dart", "rate_drop": 0.4}),
        (2, {"num_parallel_tree": 3, "subsample": 0.7, "n_estimators": 3}),
        (2, {"gamma": 1e9}),
        (3, {"n_estimators": 5}),
        (3, {"objective": "multi:softmax", "booster": "dart", "rate_drop": 0.4, "n_estimators": 5}),
    ],
)
def test_scores_agree_on_and_beside_every_threshold(tmp_path, classes, settings):
    frame, labels = applicants(classes=classes)
    model = fit(frame, labels, **settings)
    rows = edge_rows(raw(model), frame)
    for suffix in ("json", "ubj"):
        assert_close(
            scores(saved(model, tmp_path, suffix), "xgboost", FEATURES, rows), model.predict_proba(rows)
        )


@pytest.mark.parametrize("encoding", ["index", "one_hot"])
def test_category_names_decide_whatever_the_encoding(encoding):
    frame, labels = applicants()
    model = fit(frame, labels)
    features = [{**f, "encoding": encoding} if "values" in f else f for f in FEATURES[:4]]
    features.append({**FEATURES[4], "encoding": "value"})
    assert_close(scores(raw(model), "xgboost", features, frame), model.predict_proba(frame))


def test_pruned_trees_and_a_raw_logit():
    frame, labels = applicants()
    frame = frame[NUMBERS]
    model = fit(
        frame,
        labels,
        objective="binary:logitraw",
        tree_method="exact",
        enable_categorical=False,
        gamma=3,
        base_score=0.3,
    )
    rows = edge_rows(raw(model), frame)
    assert_close(
        scores(raw(model), "xgboost", NUMERIC, rows)[:, 1], expit(model.predict(rows, output_margin=True))
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_gblinear_lowers_to_a_network(classes):
    frame, labels = applicants(classes=classes)
    model = fit(frame[NUMBERS], labels, booster="gblinear")
    assert_close(scores(raw(model), "xgboost", NUMERIC, frame), model.predict_proba(frame[NUMBERS]))
    assert Model(convert(raw(model), "xgboost", NUMERIC), Schema.from_json(NUMERIC), "1").search == "gradient"


def test_early_stopping_is_scored_as_the_class_that_saved_it_scores(tmp_path):
    frame, labels = applicants()
    model = fit(
        frame[:400],
        labels[:400],
        eval_set=[(frame[400:], labels[400:])],
        n_estimators=99,
        early_stopping_rounds=4,
    )
    best, every = model.predict_proba(frame), model.get_booster().inplace_predict(frame)
    assert np.abs(best[:, 1] - every).max() > 0.01
    assert_close(scores(saved(model, tmp_path), "xgboost", FEATURES, frame), best)
    assert_close(scores(raw(model), "xgboost", FEATURES, frame)[:, 1], every)
    assert read(raw(model), "xgboost").best_trees == model.best_iteration + 1


def test_what_older_versions_saved():
    """They have a plain base score, and the wrapper's `missing` and class labels."""
    frame, labels = applicants()
    frame = frame[NUMBERS].fillna(-0.25)
    model = fit(frame, labels, missing=-0.25)
    document = json.loads(raw(model))
    learner = document["learner"]
    learner["learner_model_param"]["base_score"] = learner["learner_model_param"]["base_score"].strip("[]")
    learner["attributes"]["scikit_learn"] = json.dumps({"missing": -0.25, "classes_": ["good", "bad"]})
    del learner["gradient_booster"]["model"]["cats"]
    content, rows = json.dumps(document).encode(), with_edge_rows(frame, {name: [-0.25] for name in NUMBERS})
    assert_close(scores(content, "xgboost", NUMERIC, rows), model.predict_proba(rows))
    properties = {
        p.key: p.value for p in onnx.load_from_string(convert(content, "xgboost", NUMERIC)).metadata_props
    }
    assert properties == {"format": "xgboost", "classes": '["good", "bad"]'}


@pytest.mark.parametrize(
    "names", [["geschäftlich", "Möbel", "Auto", "Öl", "Urlaub"], ["住宅", "教育", "車", "旅行", "他"]]
)
def test_category_names_beyond_ascii(names):
    frame, labels = applicants()
    frame = frame[["debt"]].assign(home=frame.home.map(dict(zip(HOMES, names, strict=True))).astype(object))
    frame = frame.astype({"home": "category"})
    model = fit(frame, labels)
    features = [number("debt"), category("home", names)]
    assert_close(scores(raw(model), "xgboost", features, frame), model.predict_proba(frame))


@pytest.mark.parametrize("settings", [{}, {"drop_first": True}, {"dummy_na": True}])
def test_dummy_columns(settings):
    frame, labels = applicants()
    dummies = pd.get_dummies(frame.drop(columns="region"), **settings)
    model = fit(dummies, labels)
    assert_close(scores(raw(model), "xgboost", FEATURES[1:], frame), model.predict_proba(dummies))


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ({}, lambda term: term.map({12: 0, 24: 1, 36: 2}).astype(float)),
        ({}, lambda term: term.astype(float)),
        ({"encoding": "value"}, lambda term: term.astype(float)),
        ({"encoding": "index"}, lambda term: term.map({12: 0, 24: 1, 36: 2}).astype(float)),
        ({"encoding": "one_hot"}, pd.get_dummies),
        ({}, pd.get_dummies),
    ],
)
def test_unnamed_columns_are_matched_by_position(term, column):
    frame, labels = applicants()
    matrix = np.column_stack([column(frame.term), frame.debt]).astype(float)
    model = fit(matrix, labels)
    features = [category("term", [12, 24, 36], **term), number("age", model_input=False), number("debt")]
    assert read(raw(model), "xgboost").names is None
    assert_close(scores(raw(model), "xgboost", features, frame), model.predict_proba(matrix))


def test_a_numeric_model_is_one_ensemble_on_the_input():
    frame, labels = applicants()
    model = fit(frame[NUMBERS], labels)
    content = convert(raw(model), "xgboost", NUMERIC)
    graph = onnx.load_from_string(content).graph
    assert (graph.node[0].op_type, graph.node[0].input) == ("TreeEnsemble", [graph.input[0].name])
    served = Model(content, Schema.from_json(NUMERIC), "0")
    assert_close(served.probability(frame[NUMBERS].to_numpy()), model.predict_proba(frame[NUMBERS])[:, 0])


def test_features_that_do_not_fit_are_named():
    frame, labels = applicants()
    content = raw(fit(frame, labels, n_estimators=1))

    def error(index, feature):
        return refusal(content, "xgboost", [*FEATURES[:index], feature, *FEATURES[index + 1 :]])

    assert "no feature: debt. Features with no input, which need model_input false: dept." in error(
        1, number("dept")
    )
    assert error(1, number("debt", model_input=False)).startswith("features.1.model_input")
    assert "features.2.values: The file does not know these levels of 'home': boat." in error(
        2, category("home", ["own", "boat"])
    )
    assert "features.4.kind" in error(4, number("term", kind="integer"))
    unnamed = raw(fit(frame[NUMBERS].to_numpy(), labels, n_estimators=1))
    assert "has 2 unnamed inputs" in refusal(unnamed, "xgboost", NUMERIC[:1])


@pytest.mark.parametrize(
    ("settings", "targets", "named"),
    [
        ({"objective": "rank:pairwise"}, 1, "rank:pairwise"),
        ({"objective": "reg:squarederror"}, 1, "reg:squarederror"),
        ({"objective": "binary:hinge"}, 1, "binary:hinge"),
        ({"objective": "binary:logistic"}, 2, "several targets"),
        (
            {"objective": "multi:softprob", "num_class": 2, "multi_strategy": "multi_output_tree"},
            1,
            "multi_output_tree",
        ),
    ],
)
def test_what_is_not_supported_is_refused_by_name(settings, targets, named):
    frame, labels = applicants(50)
    booster = xgboost.train(settings, xgboost.DMatrix(frame[NUMBERS], np.tile(labels, (targets, 1)).T), 1)
    assert named in refusal(bytes(booster.save_raw("json")), "xgboost")


@pytest.mark.parametrize(
    ("key", "value"),
    [("left_children", 0), ("right_children", 10**6), ("split_indices", 7), ("split_indices", -1)],
)
def test_a_damaged_tree_is_refused(key, value):
    frame, labels = applicants(100)
    document = json.loads(raw(fit(frame[NUMBERS], labels, n_estimators=1)))
    document["learner"]["gradient_booster"]["model"]["trees"][0][key][0] = value
    assert refusal(json.dumps(document).encode(), "xgboost").startswith("file_id: A tree")
