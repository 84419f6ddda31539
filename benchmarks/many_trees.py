"""How time and memory grow with the trees, up to 1,000 of depth 6 on 100 synthetic features, beside `treecf`.

    pip install -e '.[test,peers]'
    python -m benchmarks.many_trees

The smaller models are the first trees of the largest. Both searches look for the closest counterfactual in
ℓ1, as in `benchmarks.trees`. Memory is what our arrays of the trees take.
"""

import argparse
import time
from functools import partial

import numpy as np
from xgboost import XGBClassifier

from benchmarks.boosters import Boosting
from benchmarks.datasets import Dataset
from benchmarks.trees import CLOSEST, measure, ours, peer
from core import Explainer, Model, Schema
from core.warming import warm_up

BOOSTING = Boosting(trees=1000, depth=6, rate=0.03)
FEATURES, ROWS, HELD_OUT = 100, 8000, 500


def synthetic() -> Dataset:
    """Every feature counts, the later ones less. Two interact, and one is not monotone."""
    random = np.random.default_rng(0)
    points = random.random((ROWS + HELD_OUT, FEATURES))
    centered, weights = points - 0.5, random.normal(size=FEATURES) / np.sqrt(1 + np.arange(FEATURES) / 4)
    merit = 2 * centered @ weights + 12 * centered[:, 0] * centered[:, 1] + np.sin(6 * points[:, 2])
    labels = (merit + random.logistic(size=len(points)) > 0).astype(np.intp)
    schema = Schema.from_json([{"name": f"f{column}", "min": 0, "max": 1} for column in range(FEATURES)])
    return Dataset("synthetic", schema, points[:ROWS], labels[:ROWS], points[ROWS:], labels[ROWS:])


def compare(content: bytearray, data: Dataset, count: int) -> str:
    began = time.process_time()
    model = Model(bytes(content), data.schema, "1", format="xgboost")
    explainer, seconds = Explainer(model), time.process_time() - began
    (booster := XGBClassifier()).load_model(content)
    origins = data.test_points[model.probability(data.test_points) < model.cutoff][:count]
    cells = [f"{seconds:.1f}", f"{sum(part.nbytes for part in model.stacked_trees or ()) / 2**20:.1f}"]
    for solve in (partial(ours, explainer, data.schema, CLOSEST), peer(booster, data)):
        costs, times = measure(solve, model, origins)
        cells += [f"{np.isfinite(costs).sum()}", f"{np.nanmean(costs):.3f}", f"{np.median(times):.1f}"]
    return " | ".join(cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--applicants", type=int, default=20)
    count, data = parser.parse_args().applicants, synthetic()
    booster = BOOSTING.fit(data, 0).get_booster()
    warm_up()
    print("| Trees | Load s | MiB | Answered | Cost | Median ms | treecf: answered | Cost | Median ms |")
    print("| --- " * 9 + "|")
    for trees in (250, 500, 1000):
        print(f"| {trees} | {compare(booster[:trees].save_raw('json'), data, count)} |", flush=True)


if __name__ == "__main__":
    main()
