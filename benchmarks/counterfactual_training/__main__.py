"""The published table of counterfactual training, with its two ablations, over several training seeds.

    python -m benchmarks.counterfactual_training FOLDER --cache CACHE [--plots docs/images] [--tune Moon OL]

With `--tune`, those sets use the best recipe on their validation rows. `--ablate` narrows the ablations.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.counterfactual_training import plots, report
from benchmarks.counterfactual_training.data import NAMES, SYNTHETIC, load
from benchmarks.counterfactual_training.experiment import Experiment, Results
from benchmarks.counterfactual_training.networks import published_recipe


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps networks and figures")
    parser.add_argument("--sets", nargs="+", choices=[*NAMES, "CH-totals"], default=NAMES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tune", nargs="+", choices=NAMES, default=[])
    parser.add_argument("--ablate", nargs="*", choices=NAMES, default=NAMES)
    parser.add_argument("--plots", type=Path, help="a folder for the plots")
    return parser.parse_args()


def run(experiment: Experiment, tune: Sequence[str], ablate: Sequence[str]) -> Results:
    name = experiment.data.name
    recipe = published_recipe(name)
    if name in tune:
        recipe = experiment.tuned_recipe()
        print(
            f"{name}: ridge {recipe.loss_weights.ridge:g}, threshold {recipe.search.threshold:g}", flush=True
        )
    return experiment.compared(recipe) | (experiment.ablated(recipe) if name in ablate else {})


def main() -> None:
    arguments = parse()
    torch.set_num_threads(1)
    experiments = {
        name: Experiment(load(arguments.folder, name), range(arguments.seeds), arguments.cache)
        for name in arguments.sets
    }
    sets = {
        name: run(experiment, arguments.tune, arguments.ablate) for name, experiment in experiments.items()
    }
    tables = (report.reductions, report.levels, report.accuracies, report.ablation)
    print(*(table(sets) for table in tables), sep="\n\n")
    if arguments.plots:
        if real := {name: results for name, results in sets.items() if name not in SYNTHETIC}:
            plots.robustness(real, arguments.plots / "counterfactual-training-attacks.png")
        if flat := [experiment for name, experiment in experiments.items() if name in SYNTHETIC]:
            plots.counterfactuals(flat, arguments.plots / "counterfactual-training-searches.png")


if __name__ == "__main__":
    main()
