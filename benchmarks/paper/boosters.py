"""The same study on XGBoost models, beside `treecf`, which explains only trees and only in ℓ1."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import treecf
from xgboost import XGBClassifier

from benchmarks.datasets import Dataset
from benchmarks.paper.methods import ours
from benchmarks.paper.study import JUDGES, VARIANTS, Study, cached_models
from benchmarks.paper.sweeps import Ladder
from core import Settings
from core.features import Array
from core.settings import Norm
from tests.core.exporters import export_xgboost

TAUS = (0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01)


def fit(data: Dataset, number: int) -> XGBClassifier:
    """Number 0 sees all the training rows, and any other a bootstrap sample of them."""
    count = len(data.train_labels)
    rows = np.random.default_rng(number).integers(count, size=count) if number else np.arange(count)
    booster = XGBClassifier(n_estimators=60, max_depth=3, learning_rate=0.2, n_jobs=1)
    return booster.fit(data.train_points[rows], data.train_labels[rows])


def booster_study(data: Dataset, cache: Path, applicants: int) -> Study:
    def files(numbers: Sequence[int]) -> list[bytes]:
        return [export_xgboost(fit(data, number), len(data.schema)) for number in numbers]

    folder = cache / data.name / "xgboost"
    (live,), judges, variants = (cached_models(data, folder, some, files) for some in ([0], JUDGES, VARIANTS))
    return Study(data, live, variants, {"bootstrap": judges}, applicants, folder)


def default_search(study: Study, norm: Norm, thresholds: Sequence[float]) -> Iterator[Array]:
    schema, booster = study.data.schema, fit(study.data, 0)
    ranges = [treecf.Range(f"f{c}", schema.low[c], schema.high[c]) for c in range(len(schema))]
    explainer = treecf.Explainer(booster, normalizers=schema.unit, constraints=ranges)
    for threshold in thresholds:
        target = treecf.Target.probability(op=">=", value=threshold)
        found = [explainer.explain(origin, target, seed=0) for origin in study.declined]
        yield study.scaled(np.array([getattr(one, "x_cf", np.full(len(schema), np.nan)) for one in found]))


LADDERS = (
    Ladder("Ours, variants", "tau", TAUS, partial(ours, Settings(source="variants"))),
    Ladder("Higher cutoff", "tau", TAUS, partial(ours, Settings(sigma=0, samples=1))),
    Ladder("treecf", "threshold", [1 - tau for tau in TAUS], default_search),
)
