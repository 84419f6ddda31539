"""Exact reasons, beside the interventional values of the package `shap` against the same peers.

    pip install -e '.[test,peers]'
    python -m benchmarks.reasons DATA_FOLDER

The models are fitted on 10,000 of Lending Club's loans, and decline a quarter. `shap` gets each library's own
model, and we get its file. Our CPU time includes each reason's direction and impact.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from benchmarks.drafted_plans import DECLINED_SHARE, NOT_INPUTS
from benchmarks.timing import medians
from core import Model, Schema
from core.arrays import Array, Mask
from core.explanation.reasons import PEER_SHARE, Reasons
from core.models.formats import Format
from tests.core.exporters import export_sklearn

LOANS, REFERENCE_ROWS, APPLICANTS = 10_000, 5000, 30

# A model's file with its format, and a function from peers to `shap`'s function from points to values.
Fitted = tuple[bytes, Format, Callable[[Array], Callable[[Array], Array]]]


def of_trees(trees: Any, peers: Array) -> Callable[[Array], Array]:
    masker = shap.maskers.Independent(peers, max_samples=len(peers))
    explainer = shap.TreeExplainer(trees, masker, feature_perturbation="interventional")
    return partial(explainer.shap_values, check_additivity=False)


def lightgbm(points: Array, is_good: Mask, **options: int) -> Fitted:
    trees = LGBMClassifier(n_estimators=120, learning_rate=0.05, n_jobs=1, verbose=-1, **options)
    trees.fit(points, is_good * 1)
    return trees.booster_.model_to_string().encode(), "lightgbm", partial(of_trees, trees)


def xgboost(points: Array, is_good: Mask) -> Fitted:
    trees = XGBClassifier(n_estimators=200, max_depth=4, learning_rate=0.05, n_jobs=1).fit(points, is_good)
    return bytes(trees.get_booster().save_raw("json")), "xgboost", partial(of_trees, trees)


def logistic(points: Array, is_good: Mask) -> Fitted:
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(points, is_good * 1)
    line = pipeline[1].coef_[0] / pipeline[0].scale_, 0.0

    def of_line(peers: Array) -> Callable[[Array], Array]:
        return shap.LinearExplainer(line, shap.maskers.Independent(peers, max_samples=len(peers))).shap_values

    return export_sklearn(pipeline, points.astype(np.float32)), "onnx", of_line


MODELS: dict[str, Callable[[Array, Mask], Fitted]] = {
    "LightGBM, 120 trees of 15 leaves": partial(lightgbm, num_leaves=15),
    "XGBoost, 200 trees of depth 4": xgboost,
    "A scorecard of 120 stumps": partial(lightgbm, num_leaves=2),
    "A logistic regression": logistic,
}


def milliseconds_each(action: Callable[[Array], object], points: Array) -> float:
    began = time.process_time()
    for point in points:
        action(point)
    return 1000 * (time.process_time() - began) / len(points)


def compare(fitted: Fitted, points: Array) -> str:
    content, format, explainer_of = fitted
    ends = zip(points.min(0).tolist(), points.max(0).tolist(), strict=True)
    features = [{"name": f"Column_{n}", "min": low, "max": high} for n, (low, high) in enumerate(ends)]
    model = Model(content, Schema.from_json(features), "1", format=format)
    ranked = points[np.argsort(model.predict(points))]
    declined, approved = np.split(ranked, [round(DECLINED_SHARE * len(ranked))])
    declined, peers = declined[:: len(declined) // APPLICANTS], approved[: round(PEER_SHARE * len(approved))]
    reasons, theirs = Reasons(model, approved), explainer_of(peers)
    ours = [-reasons.pulls(point, list(range(len(point))))[0] for point in declined]
    times = medians(
        {
            "ours": partial(milliseconds_each, reasons.of, declined),
            "shap": partial(milliseconds_each, lambda point: theirs(point[None]), declined[::5]),
        }
    )
    difference = np.abs(ours - theirs(declined)).max()
    return f"{len(peers)} | {times['ours']:.2f} | {times['shap']:.2f} | {difference:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the data sets")
    table = pd.read_csv(parser.parse_args().folder / "lending_club_2007_2011.csv.gz").drop(columns=NOT_INPUTS)
    table = table.sample(LOANS, random_state=0)
    is_good = table.pop("defaulted").to_numpy() == 0
    # The values are moved off the trees' thresholds, where a difference in rounding could change a leaf.
    points = table.fillna(table.median()).to_numpy(np.float32).astype(float)
    beside = points[:REFERENCE_ROWS] * (1 + 1e-5) + 1e-5
    print("| Model | Peers | Our CPU ms | shap's | Largest difference, log-odds |\n" + "| --- " * 5 + "|")
    for name, fit in MODELS.items():
        print(f"| {name} | {compare(fit(points, is_good), beside)} |", flush=True)


if __name__ == "__main__":
    main()
