"""The same study on XGBoost models, beside `treecf`, which explains only trees and only in ℓ1.

The model has 60 trees, and is retrained on bootstrap samples. At commit `f8e3d0b`, with `treecf` 0.3.2, this
was the mean cost at 99% validity or, in brackets, the best validity that was reached:

                   Ours, variants   Higher cutoff     treecf
    HELOC          0.328            0.942             0.747
    German Credit  0.119            0.593             1.997
    CTG            0.253            (98.3% at 0.38)   0.413
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import treecf

from benchmarks.boosters import Boosting
from benchmarks.datasets import Dataset, cached_models
from benchmarks.paper.methods import ours
from benchmarks.paper.study import JUDGES, VARIANTS, Study
from benchmarks.paper.sweeps import Ladder
from core import Settings
from core.arrays import Array
from core.settings import Norm

TAUS = (0.5, 0.4, 0.35, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.02, 0.01)
BOOSTING = Boosting(trees=60, depth=3, rate=0.2)


def booster_study(data: Dataset, cache: Path, applicants: int) -> Study:
    files = partial(BOOSTING.files, data)
    folder = cache / data.name / "xgboost"
    (live,), judges, variants = (cached_models(data, folder, some, files) for some in ([0], JUDGES, VARIANTS))
    return Study(data, live, variants, {"bootstrap": judges}, applicants, folder)


def default_search(study: Study, norm: Norm, thresholds: Sequence[float]) -> Iterator[Array]:
    schema, booster = study.data.schema, BOOSTING.fit(study.data, 0)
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
