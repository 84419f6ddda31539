"""Lenders' own recipes, each with its own library. Refits see only the file that a recipe saves."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from core.arrays import Array, Mask
from core.models.formats import Format
from tests.core.exporters import export_sklearn


class Trained(NamedTuple):
    """A trained model. `score` gives the probability of a good loan, as the library itself computes it."""

    score: Callable[[Array], Array]
    save: Callable[[], bytes]
    format: Format


def _fit(classifier: Any, points: Array, is_good: Mask) -> Callable[[Array], Array]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(points.astype(np.float32), is_good.astype(int))
    return lambda rows: classifier.predict_proba(rows.astype(np.float32))[:, 1].astype(float)


def xgboost(points: Array, is_good: Mask) -> Trained:
    sampling = {"subsample": 0.8, "colsample_bytree": 0.8, "random_state": int(is_good.sum())}
    booster = XGBClassifier(n_estimators=60, max_depth=4, learning_rate=0.1, n_jobs=1, **sampling)
    return Trained(
        _fit(booster, points, is_good), lambda: bytes(booster.get_booster().save_raw("json")), "xgboost"
    )


def lightgbm(points: Array, is_good: Mask) -> Trained:
    booster = LGBMClassifier(n_estimators=120, num_leaves=15, learning_rate=0.05, n_jobs=1, verbose=-1)
    return Trained(
        _fit(booster, points, is_good), lambda: booster.booster_.model_to_string().encode(), "lightgbm"
    )


def _pipeline(points: Array, is_good: Mask, *steps: Any) -> Trained:
    pipeline = make_pipeline(SimpleImputer(strategy="median"), *steps)
    example = points[:1].astype(np.float32)
    return Trained(_fit(pipeline, points, is_good), lambda: export_sklearn(pipeline, example), "onnx")


def logistic(points: Array, is_good: Mask) -> Trained:
    return _pipeline(points, is_good, StandardScaler(), LogisticRegression())


def network(points: Array, is_good: Mask) -> Trained:
    return _pipeline(
        points, is_good, StandardScaler(), MLPClassifier((32, 16), max_iter=25, random_state=is_good.sum())
    )


RECIPES: dict[str, Callable[[Array, Mask], Trained]] = {
    recipe.__name__: recipe for recipe in (lightgbm, xgboost, logistic, network)
}
