"""Time and peak memory of training on one core. Each case runs in a process of its own.

    python -m benchmarks.counterfactual_training.speed FOLDER [--cases heloc gmsc gmsc-all]

`heloc` is 51 networks by the entropic risk paper's protocol, exported. `gmsc` is one counterfactual training
by its paper's protocol, and `gmsc-all` one on the whole file, with drafted features and the default recipe.
The time leaves out imports and reading the file, and the memory includes them.

The default network has one layer of 32 units, and makes 100 passes. At commit `f8e3d0b`, on 120,000 loans,
that took 12 s of one AMD EPYC core.
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch

from app.tables.examples import read_examples
from benchmarks import datasets
from benchmarks.counterfactual_training.data import load
from benchmarks.counterfactual_training.networks import published_recipe
from core.training.recipe import Recipe
from core.training.trainer import Trainer
from core.training.training import Training


def heloc(folder: Path) -> Callable[[], object]:
    data = datasets.load(folder, "heloc")
    return lambda: datasets.networks(data, range(51))


def gmsc(folder: Path) -> Callable[[], object]:
    data = load(folder, "GMSC")
    limits = data.limits("train", data.protected)
    return lambda: Trainer(*data.part("train"), published_recipe("GMSC"), torch.device("cpu"), limits).train(
        [0]
    )


def gmsc_all(folder: Path) -> Callable[[], object]:
    with (folder / "gmsc.csv").open("rb") as stream:
        examples = read_examples(stream, "SeriousDlqin2yrs", 0)

    def train() -> None:
        training, checkpoint = Training(examples, Recipe(objective="counterfactual"), [0]), None
        for chunk in training.chunks():
            if not chunk.twin:
                checkpoint = training.run(chunk, checkpoint)

    return train


CASES = {"heloc": heloc, "gmsc": gmsc, "gmsc-all": gmsc_all}


def run(case: str, folder: Path) -> str:
    torch.set_num_threads(1)
    work = CASES[case](folder)
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{case}: {wall:.1f} s, {cpu:.1f} s of CPU, peak memory {peak / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    for case in arguments.cases:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(pool.submit(run, case, arguments.folder).result(), flush=True)


if __name__ == "__main__":
    main()
