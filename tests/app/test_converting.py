"""`trex register` and `trex variants add` with the files that skops and MLflow really write."""

import io
import shlex
import sys

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.app.harness import ok

ROWS = 300
NUMBERS = ["income", "card debt", "utilization"]
TREES = ["--trust", "sklearn.tree._tree.Tree"]
HISTOGRAMS = ["--trust", "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"]


@pytest.fixture
def loans(tmp_path, monkeypatch, embedded_service, trex):
    """Synthetic loans, which are also saved as `past loans.csv`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREX_URL", embedded_service.url)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    # The trial of advice in a draft is slow, and is tested elsewhere.
    monkeypatch.setattr("core.drafting.registration.sample_advice", lambda *_, **__: [])
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "id": [f"L{number}" for number in range(ROWS)],
            "home": random.choice(["rent", " own", "café", None], ROWS),
            "income": random.integers(20, 90, ROWS) * 1000.0,
            "term": random.choice([36, 60], ROWS),
            "card debt": random.integers(0, 9000, ROWS),
            "utilization": random.random(ROWS).round(2),
        }
    )
    merit = frame.income / 2e4 - frame["card debt"] / 4e3 - 2 * frame.utilization + (frame.home == " own")
    frame["outcome"] = np.where(merit + random.normal(0, 0.5, ROWS) > 0.5, "good", "bad")
    frame.loc[::17, "income"] = np.nan
    frame.to_csv("past loans.csv", index=False)
    return pd.read_csv("past loans.csv")


def pipeline(loans, classifier, imputes_text=True):
    text = [SimpleImputer(strategy="most_frequent")] if imputes_text else []
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), NUMBERS),
        (make_pipeline(*text, OneHotEncoder(handle_unknown="ignore", sparse_output=False)), ["home"]),
        (OneHotEncoder(sparse_output=False), ["term"]),
    )
    return make_pipeline(columns, classifier).fit(loans.drop(columns="outcome"), loans.outcome)


def register(trex, path, *options, favorable="good", data="past loans.csv"):
    return trex(
        "register", path, "--data", data, "--label", "outcome", "--favorable", favorable, "-y", *options
    )


def assert_parity(service, name, result):
    assert result[0] == 0, result[1]
    model = ok(service.get(f"/v1/models/{name}"))
    assert model["parity"]["rows"] > 0.9 * ROWS and model["parity"]["max_difference"] < 2e-5
    return model


@pytest.mark.parametrize(
    ("name", "classifier", "trust"),
    [
        ("logistic", LogisticRegression(), []),
        ("forest", RandomForestClassifier(8, max_depth=5, random_state=0), TREES),
        ("boosting", GradientBoostingClassifier(n_estimators=10, random_state=0), TREES),
        ("histograms", HistGradientBoostingClassifier(max_iter=10), HISTOGRAMS),
    ],
)
def test_a_pipeline_is_held_to_its_own_scores(loans, trex, embedded_service, name, classifier, trust):
    fitted = pipeline(loans, classifier, imputes_text=name != "forest")
    skops.io.dump(fitted, f"sk-{name}.skops")
    model = assert_parity(embedded_service, f"sk-{name}", register(trex, f"sk-{name}.skops", *trust))
    assert {feature["name"] for feature in model["features"]} == {
        "income",
        "card_debt",
        "utilization",
        "home",
        "term",
    }
    reference = embedded_service.get(f"/v1/files/{model['reference_file_id']}").content
    scores = pd.read_csv(io.BytesIO(reference)).original_model_score
    np.testing.assert_allclose(scores.dropna(), fitted.predict_proba(loans)[scores.notna(), 1])


@pytest.mark.parametrize("kind", ["sklearn", "array", "xgboost", "booster", "lightgbm"])
def test_an_mlflow_folder_is_held_to_its_own_scores(loans, trex, embedded_service, kind):
    import mlflow

    table = loans[["utilization", "card debt", "outcome"]].rename(columns={"card debt": "card_debt"})
    table.to_parquet("loans.parquet")
    rows, is_good = table.drop(columns="outcome"), (loans.outcome == "good").astype(int)
    flavor, model = {
        "sklearn": lambda: ("sklearn", LogisticRegression().fit(rows[["card_debt", "utilization"]], is_good)),
        "array": lambda: ("sklearn", LogisticRegression().fit(rows.to_numpy(), is_good)),
        "xgboost": lambda: ("xgboost", xgboost.XGBClassifier(n_estimators=5).fit(rows, is_good)),
        "booster": lambda: (
            "xgboost",
            xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(rows, is_good)),
        ),
        "lightgbm": lambda: (
            "lightgbm",
            lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(rows, is_good),
        ),
    }[kind]()
    getattr(mlflow, flavor).save_model(model, f"ml-{kind}", pip_requirements=[])
    result = register(trex, f"ml-{kind}", favorable=1, data="loans.parquet")
    if kind == "lightgbm":
        assert result[0] == 1 and "--trust lightgbm.basic.Booster" in result[1]
        trust = shlex.split(result[1].partition("add: ")[2])
        result = register(trex, f"ml-{kind}", *trust, favorable=1, data="loans.parquet")
    assert_parity(embedded_service, f"ml-{kind}", result)


class Marker:
    """Unpickling this makes a file."""

    def __reduce__(self):
        return open, ("unpickled", "w")


def test_nothing_unsafe_is_loaded_unasked(loans, trex, tmp_path, monkeypatch):
    import mlflow

    mlflow.sklearn.save_model(
        LogisticRegression(), "folder", serialization_format="pickle", pip_requirements=[]
    )
    for file in ("folder/model.pkl", "model.joblib", "disguised.skops"):
        joblib.dump(Marker(), file)
    skops.io.dump(pipeline(loans, RandomForestClassifier(2)), "forest.skops")
    causes = {
        "folder": "--allow-pickle",
        "model.joblib": "--allow-pickle",
        "disguised.skops": "cannot be loaded",
    }
    for path, cause in (causes | {"forest.skops": shlex.join(TREES), ".": "no file MLmodel"}).items():
        status, output = register(trex, path)
        assert status == 1 and cause in output
    assert not (tmp_path / "unpickled").exists()

    monkeypatch.delitem(sys.modules, "app.cli.converting.loading")
    monkeypatch.setitem(sys.modules, "skops.io", None)
    assert "pip install 'entropic-trex[convert]'" in register(trex, "forest.skops")[1]


def test_variants_are_compared_too_and_the_suggested_promise_works(
    loans, trex, embedded_service, monkeypatch
):
    joblib.dump(pipeline(loans, LogisticRegression()), "sk live.joblib")
    status, output = register(trex, "sk live.joblib", "--allow-pickle")
    assert status == 0, output
    command = shlex.split(output.partition("To get one: ")[2].splitlines()[0])
    assert command[:4] == ["trex", "refit", "sk-live", "past loans.csv"]
    assert command[4:8] == ["--label", "outcome", "--favorable-value", "good"]
    # Few refits keep the test quick. That the service takes the label and its value is what counts here.
    assert command[8:10] == ["--promise", "0.95"]
    status, output = trex(*command[1:8], *command[10:], "--variants", 3)
    assert status == 0 and "Added 3 refits" in output, output

    skops.io.dump(pipeline(loans[50:], LogisticRegression()), "april.skops")
    status, output = trex("variants", "add", "sk-live", "april.skops", "--weight", 0)
    assert status == 0, output
    variants = ok(embedded_service.get("/v1/models/sk-live/variants"))["items"]
    assert [variant["parity"]["rows"] for variant in variants if variant["name"] == "april"] == [ROWS]
    skops.io.dump(pipeline(loans[90:], LogisticRegression()), "may.skops")
    monkeypatch.setattr(
        LogisticRegression, "predict_proba", lambda _, rows: np.full((len(rows), 2), 0.123456)
    )
    status, output = trex("variants", "add", "sk-live", "may.skops", "--weight", 0)
    assert status == 1 and "scores differ" in output, output


def test_a_draft_stops_at_points_that_look_like_thousands(loans, trex, tmp_path):
    skops.io.dump(pipeline(loans, LogisticRegression()), "thousands.skops")
    loans.assign(income=[f"{income / 1000:.3f}" for income in loans.income]).to_csv("past loans.csv")
    status, output = register(trex, "thousands.skops")
    assert status == 1 and "income: Line 3: the separator in this number could mark" in output
    assert not (tmp_path / "thousands.json").exists()
