"""Whether promises about retraining are kept, on the three data sets of the entropic risk paper.

    python -m benchmarks.promise promises DATA_FOLDER --cache DIR [--kind xgboost] [--source neighborhood]
    python -m benchmarks.promise cost DATA_FOLDER --cache DIR

Each data set has 51 models, trained once and kept as DIR/NAME/0.onnx and so on. Each seed draws anew
which one is live, which 19 more are registered and which 30 judge, and which declined applicants calibrate.
`promises` then asks for each target on the other applicants. `cost` picks τ in hindsight, for 99% validity.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks import datasets
from benchmarks.boosters import Boosting
from core import Answer, Explainer, Model, Settings
from core.calibration.curve import choose
from core.calibration.study import calibrate
from core.calibration.validation import CrossValidation
from core.features.feature import Row

MODELS, JUDGES = 51, 30
TARGETS = (0.9, 0.97, 0.99)
BISECTIONS = 8
BOOSTING = Boosting(trees=100, depth=3, rate=0.1)


class Outcome(NamedTuple):
    validity: float
    cost: float
    robust_share: float


@dataclass(frozen=True)
class Draw:
    """`registered` begins with the live model, which declines all the `rows`."""

    registered: Sequence[tuple[Model, float]]
    judges: Sequence[Model]
    rows: Sequence[Row]

    @property
    def live(self) -> Model:
        return self.registered[0][0]

    def measure(self, rows: Sequence[Row], settings: Settings) -> Outcome:
        """What requests get, as the judges see it."""
        answers = Explainer(self.live, self.registered).explain_batch(rows, settings)
        robust = [answer for answer in answers if isinstance(answer, Answer) and answer.status == "robust"]
        if not robust:
            return Outcome(np.nan, np.nan, 0)
        points = np.array([self.live.schema.point(answer.counterfactual) for answer in robust])
        validity = np.mean([judge.probability(points) >= judge.cutoff for judge in self.judges])
        return Outcome(validity, fmean(answer.cost for answer in robust), len(robust) / len(rows))


def cached_models(data: datasets.Dataset, kind: str, cache: Path) -> list[Model]:
    if kind == "network":
        return datasets.cached_models(
            data, cache / data.name, range(MODELS), partial(datasets.networks, data)
        )
    # From 1, so that every model has a bootstrap sample of its own.
    folder, numbers = cache / f"{data.name}-{kind}", range(1, MODELS + 1)
    return datasets.cached_models(data, folder, numbers, partial(BOOSTING.files, data))


def draws(name: str, arguments: argparse.Namespace) -> list[Draw]:
    """The applicants come from all rows, since German Credit's held-out part has too few declines."""
    data = datasets.load(arguments.folder, name)
    models = cached_models(data, arguments.kind, arguments.cache)
    points = np.concatenate([data.train_points, data.test_points])
    drawn = []
    for seed in range(arguments.seeds):
        random = np.random.default_rng(seed)
        order = [models[number] for number in random.permutation(MODELS)]
        declined = random.permutation(points[order[0].probability(points) < order[0].cutoff])
        rows = [data.schema.row(point) for point in declined[: arguments.applicants + arguments.unseen]]
        drawn.append(Draw([(model, 1.0) for model in order[: arguments.registered]], order[-JUDGES:], rows))
    return drawn


def report_promises(arguments: argparse.Namespace) -> None:
    print("| Data | Target | Granted | Kept | Validity, mean (least) | Robust | Cost | Calibration, CPU s |")
    print("| --- " * 8 + "|")
    settings = Settings(source=arguments.source, timeout_ms=None)
    for name in arguments.data:
        outcomes: dict[float, list[Outcome]] = {target: [] for target in TARGETS}
        seconds = []
        for draw in draws(name, arguments):
            began = time.process_time()
            points = calibrate(
                CrossValidation(draw.live, draw.registered, settings), draw.rows[: arguments.applicants]
            )
            seconds.append(time.process_time() - began)
            unseen = draw.rows[arguments.applicants :]
            for target in TARGETS:
                if point := choose(points, target):
                    outcomes[target].append(draw.measure(unseen, replace(settings, tau=point.tau)))
        for target, granted in outcomes.items():
            cells = f"{len(granted)} of {arguments.seeds} | {_summary(granted, target)}"
            print(f"| {name} | {target:.0%} | {cells} | {np.median(seconds):.0f} |", flush=True)


def _summary(granted: Sequence[Outcome], target: float) -> str:
    if not granted:
        return " | | |"
    validity, cost, robust = np.array(granted).T
    spread = f"{validity.mean():.1%} ({validity.min():.1%})"
    return f"{(validity >= target).sum()} | {spread} | {robust.mean():.0%} | {cost.mean():.2f}"


def cost_in_hindsight(draw: Draw, rows: Sequence[Row], settings: Settings) -> float:
    """Bisect the log-odds of τ for the largest that measures 99%."""
    valid, invalid, cost = -14.0, 1.0, np.nan
    for _ in range(BISECTIONS):
        middle = (valid + invalid) / 2
        outcome = draw.measure(rows, replace(settings, tau=float(expit(middle))))
        if outcome.validity < 0.99:
            invalid = middle
        else:
            valid, cost = middle, outcome.cost
    return cost


def report_cost(arguments: argparse.Namespace) -> None:
    print("| Data | Norm | Cost at 99% validity, mean | Least | Most |\n" + "| --- " * 5 + "|")
    for name in arguments.data:
        drawn = draws(name, arguments)
        for norm in ("l1", "l2"):
            settings = Settings(source=arguments.source, norm=norm, timeout_ms=None)
            costs = [cost_in_hindsight(draw, draw.rows[: arguments.applicants], settings) for draw in drawn]
            print(
                f"| {name} | {norm} | {fmean(costs):.3f} | {min(costs):.3f} | {max(costs):.3f} |", flush=True
            )


def main() -> None:
    reports = {"promises": report_promises, "cost": report_cost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("report", choices=reports)
    parser.add_argument("folder", type=Path, help="the folder with heloc.csv, german.csv and ctg.csv")
    parser.add_argument("--cache", type=Path, required=True, help="where the trained models are kept")
    parser.add_argument("--data", nargs="+", choices=datasets.SETS, default=list(datasets.SETS))
    parser.add_argument("--kind", choices=("network", "xgboost"), default="network")
    parser.add_argument("--source", choices=("variants", "neighborhood"), default="variants")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--registered", type=int, choices=range(2, 22), default=20, metavar="2…21")
    parser.add_argument("--applicants", type=int, default=200, help="how many calibrate")
    parser.add_argument("--unseen", type=int, default=200, help="the most that a promise is tried on")
    arguments = parser.parse_args()
    reports[arguments.report](arguments)


if __name__ == "__main__":
    main()
