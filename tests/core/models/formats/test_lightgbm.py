import re

import lightgbm
import numpy as np
import pandas as pd
import pytest

from core import Schema
from core.models.formats import read
from core.models.formats.conversion import as_onnx
from core.models.formats.scoring import Scoring
from tests.core.models.formats.lightgbm_files import train
from tests.core.models.formats.scoring import (
    FEATURES,
    HOMES,
    applicants,
    category,
    number,
    refusal,
    scores,
    with_edge_rows,
)


def assert_agrees(booster, features, rows, fed=None):
    expected = booster.predict(rows if fed is None else fed, num_threads=1)
    expected = np.column_stack([1 - expected, expected]) if expected.ndim == 1 else expected
    found = scores(booster.model_to_string().encode(), "lightgbm", features, rows)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {}),
        (2, {"sigmoid": 0.6, "max_cat_to_onehot": 8}),
        (2, {"objective": "cross_entropy"}),
        (2, {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}),
        (2, {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        (2, {"zero_as_missing": True}),
        (2, {"use_missing": False}),
        (2, {"min_gain_to_split": 1e9}),
        (3, {"objective": "multiclass", "num_class": 3}),
        (3, {"objective": "multiclass", "num_class": 3, "boosting": "rf", "feature_fraction": 0.6}),
        (3, {"objective": "multiclassova", "num_class": 3, "sigmoid": 1.5}),
    ],
)
def test_scores_agree_on_and_beside_every_threshold(classes, settings):
    frame, labels = applicants(classes=classes)
    booster = train(frame, labels, **settings)
    text = booster.model_to_string()
    columns, limits = (
        " ".join(re.findall(f"\n{key}=(.*)", text)).split() for key in ("split_feature", "threshold")
    )
    thresholds = {
        name: [1e-35, -1e-35]
        + [float(t) for c, t in zip(columns, limits, strict=True) if frame.columns[int(c)] == name]
        for name in ("net income", "debt")
    }
    assert_agrees(booster, FEATURES, with_edge_rows(frame, thresholds))


@pytest.mark.parametrize("encoding", ["index", "one_hot"])
def test_ordered_unused_and_coded_categories_find_their_columns(encoding):
    frame, labels = applicants()
    frame.insert(0, "branch", np.arange(len(frame)) % 3)
    frame.insert(0, "country", pd.Categorical(["fr"] * len(frame)))
    frame["home"] = frame.home.cat.reorder_categories(HOMES[::-1], ordered=True)
    labels = labels ^ (frame.branch == 1)
    booster = train(frame, labels, ["branch", "term", "region"])
    features = [{**f, "encoding": encoding} if "values" in f else f for f in FEATURES]
    assert_agrees(booster, [*features, category("country", ["fr"]), number("branch", kind="integer")], frame)


def test_a_level_that_the_model_never_saw_is_missing():
    frame, labels = applicants()
    booster = train(frame, labels)
    features = [category("home", ["boat", *HOMES]) if f["name"] == "home" else f for f in FEATURES]
    assert_agrees(booster, features, frame.assign(home=pd.Categorical(["boat", "own"] * 300)))
    features = [category("home", ["a", "b"]) if f["name"] == "home" else f for f in FEATURES]
    assert "Its categories are: free, other" in refusal(
        booster.model_to_string().encode(), "lightgbm", features
    )


def test_codes_in_an_array_are_positions_or_whole_numbers():
    frame, labels = applicants()
    frame = frame.assign(region=frame.region.cat.codes)
    matrix = np.column_stack([frame.home.map(HOMES.index, na_action="ignore").astype(float), frame.region])
    booster = train(matrix, labels, [0, 1])
    assert_agrees(booster, [category("home", HOMES), number("region", kind="integer")], frame, matrix)
    content = booster.model_to_string().encode()
    assert "features.1.kind" in refusal(content, "lightgbm", [category("home", HOMES), number("region")])


def test_dummy_columns_with_spaces():
    frame, labels = applicants()
    dummies = pd.get_dummies(frame.drop(columns="region"), dtype=float)
    assert_agrees(train(dummies, labels), FEATURES[1:], frame, dummies)


def test_the_wrapper_with_early_stopping_saved_on_windows(tmp_path):
    frame, labels = applicants()
    model = lightgbm.LGBMClassifier(learning_rate=0.5, n_jobs=1, verbose=-1)
    stop = lightgbm.early_stopping(3, verbose=False)
    model.fit(frame[:400], labels[:400], eval_X=frame[400:], eval_y=labels[400:], callbacks=[stop])
    model.booster_.save_model(tmp_path / "model.txt")
    content = b"\xef\xbb\xbf" + (tmp_path / "model.txt").read_bytes().replace(b"\n", b"\r\n")
    np.testing.assert_allclose(
        scores(content, "lightgbm", FEATURES, frame), model.predict_proba(frame), atol=1e-12
    )
    fields = {field.name: field for field in read(content, "lightgbm").fields}
    assert fields["home"].levels == sorted(HOMES)
    assert not fields["net_income"].is_category


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"objective": "regression"}, "regression"),
        ({"objective": "poisson"}, "poisson"),
        ({"linear_tree": True}, "linear_tree"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(settings, named):
    assert named in refusal(train(*applicants(100), **settings).model_to_string().encode(), "lightgbm")


def test_a_file_that_is_cut_short_is_refused():
    text = train(*applicants(100)).model_to_string()
    assert "not a whole LightGBM model" in refusal(text[: text.index("Tree=3")].encode(), "lightgbm")


@pytest.mark.parametrize(
    ("levels", "is_warned"),
    [(["own", "rent", "boat"], False), (["own", "Rent"], False), (["own", "rnet"], True)],
)
def test_a_level_that_may_be_misspelled_brings_a_warning(levels, is_warned):
    frame = pd.DataFrame({"home": pd.Categorical(["own", "rent"] * 20)})
    content = train(frame, [0, 1] * 20).model_to_string().encode()
    schema = Schema.from_json([{"name": "home", "kind": "category", "values": levels}])
    notices = as_onnx(content, "lightgbm", schema, None, Scoring(), has_class=True, is_stored=False).notices
    assert [notice.code for notice in notices] == ["unknown_levels"] * is_warned
    assert all("rnet" in notice.message and "rent" in notice.message for notice in notices)
