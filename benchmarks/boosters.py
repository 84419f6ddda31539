"""XGBoost models of the paper's data sets, and their retrains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xgboost import XGBClassifier

from benchmarks.datasets import Dataset
from tests.core.exporters import export_xgboost


class Boosting(NamedTuple):
    trees: int
    depth: int
    rate: float

    def fit(self, data: Dataset, number: int) -> XGBClassifier:
        """Number 0 sees all the training rows, and any other a bootstrap sample of them."""
        count = len(data.train_labels)
        rows = np.random.default_rng(number).integers(count, size=count) if number else np.arange(count)
        booster = XGBClassifier(
            n_estimators=self.trees, max_depth=self.depth, learning_rate=self.rate, n_jobs=1
        )
        return booster.fit(data.train_points[rows], data.train_labels[rows])

    def files(self, data: Dataset, numbers: Sequence[int]) -> list[bytes]:
        return [export_xgboost(self.fit(data, number), len(data.schema)) for number in numbers]
