"""What a user gets: the service's own reader, draft and training, with every default, on public loans.

    python -m benchmarks.counterfactual_training.defaults FOLDER [--seeds 3]

The figures are those of a training's `tradeoff`. Where most loans are repaid, approving everybody is accurate
and cannot be attacked, so two of the tables are cut to as many good loans as bad ones.

At commit `f8e3d0b`, on the whole of Give Me Some Credit, where 93% of the loans are good, accuracy went from
the twin's 93.7% to 93.6%, under attack from 93.0% to 93.5%, and the AUC from 0.861 to 0.858. Over all tables,
the `validity` of the paper's simple search was 7 to 27 points below the twin's.
"""

import argparse
import io
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch

from app.tables.examples import read_examples
from benchmarks.counterfactual_training.data import balanced
from core.training.examples import Examples
from core.training.recipe import Recipe
from core.training.tradeoff import Tradeoff
from core.training.training import Training

MEASURES = ("accuracy", "auc", "attacked_accuracy", "validity")


def tables(folder: Path) -> Iterator[tuple[str, Examples]]:
    def read(table: pd.DataFrame, label: str, favorable: str | int) -> Examples:
        return read_examples(io.BytesIO(table.to_csv(index=False).encode()), label, favorable)

    def even(table: pd.DataFrame, label: str) -> Examples:
        return read(table.iloc[balanced(table[label].to_numpy(), np.random.default_rng(0))], label, 0)

    gmsc = pd.read_csv(folder / "gmsc.csv")
    yield "Give Me Some Credit, even", even(gmsc.dropna(), "SeriousDlqin2yrs")
    yield (
        "Credit card default, even",
        even(pd.read_csv(folder / "credit_default.csv"), "default_payment_next_month"),
    )
    yield "HELOC", read(pd.read_csv(folder / "heloc.csv"), "RiskPerformance", "Good")
    yield "German Credit", read(pd.read_csv(folder / "german.csv"), "credit_risk", "good")
    yield "Give Me Some Credit, whole", read(gmsc, "SeriousDlqin2yrs", 0)


def train(examples: Examples, seed: int) -> Tradeoff:
    training = Training(examples, Recipe(objective="counterfactual", seed=seed), [0])
    checkpoints: dict[int, bytes] = {}
    for chunk in training.chunks():
        checkpoints[chunk.part] = training.run(chunk, checkpoints.get(chunk.part))
    tradeoff = training.finish(list(checkpoints.values())).tradeoff
    assert tradeoff
    return tradeoff


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"| Twin → model | {' | '.join(MEASURES)} |")
    for name, examples in tables(arguments.folder):
        runs = [train(examples, seed) for seed in range(arguments.seeds)]
        sides = [run.twin for run in runs], [run.model for run in runs]
        cells = (
            " → ".join(f"{fmean(getattr(each, measure) for each in side):.3f}" for side in sides)
            for measure in MEASURES
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
