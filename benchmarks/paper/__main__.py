"""The entropic risk paper's tables and figures, and what 99% validity costs with every method.

    python -m benchmarks.paper FOLDER --cache CACHE [--peers] [--plots docs/images]

CACHE keeps each set's models as NAME/NUMBER.onnx, and the methods' answers in folders named `answers`.
Delete a method's files there after changing it.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.datasets import SETS, load
from benchmarks.paper import methods, moons, plots, report
from benchmarks.paper.report import Comparisons
from benchmarks.paper.study import Study, network_study
from benchmarks.paper.sweeps import ORDERS, TARGET, compare


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder with NAME.csv for each set")
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps models and answers")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--applicants", type=int, default=60, help="at most, for each set")
    parser.add_argument("--peers", action="store_true", help="add DiCE, ElliCE and treecf: the `peers` extra")
    parser.add_argument("--peer-applicants", type=int, default=30)
    parser.add_argument("--plots", type=Path, help="a folder for the plots")
    arguments = parser.parse_args()
    if min(arguments.applicants, arguments.peer_applicants) < 1:
        parser.error("--applicants and --peer-applicants must be 1 or more")
    return arguments


def show(heading: str, comparisons: Comparisons) -> None:
    print(f"## Cost at {TARGET:.0%} validity: {heading}", end="\n\n")
    print(report.target_costs(comparisons), report.ratios(comparisons), sep="\n\n", end="\n\n", flush=True)


def against_baselines(studies: Sequence[Study]) -> Comparisons:
    return {(s.data.name, norm): compare(s, methods.LADDERS, norm) for s in studies for norm in ORDERS}


def against_peers(studies: Sequence[Study], known: Comparisons, applicants: int) -> Comparisons:
    """The peers are slow, so they get the first applicants only, and ours is cut to the same rows."""
    from benchmarks.paper import peers

    comparisons = {}
    for study in (study.first(applicants) for study in studies):
        for norm in ORDERS:
            column, ours = (study.data.name, norm), (methods.VARIANTS.method, methods.NEIGHBORHOOD.method)
            same_rows = {method: known[column][method].take(slice(applicants)) for method in ours}
            comparisons[column] = same_rows | compare(study, peers.LADDERS, norm)
    return comparisons


def against_treecf(studies: Sequence[Study], cache: Path, applicants: int) -> Comparisons:
    from benchmarks.paper import boosters

    boosted = (boosters.booster_study(study.data, cache, applicants) for study in studies)
    return {(study.data.name, "l1"): compare(study, boosters.LADDERS, "l1") for study in boosted}


def main() -> None:
    arguments = parse()
    torch.set_num_threads(1)
    sets = (load(arguments.folder, name) for name in arguments.sets)
    studies = [network_study(data, arguments.cache, arguments.applicants) for data in sets]
    comparisons = against_baselines(studies)
    show("baselines", comparisons)
    for study in studies:
        print(f"## {report.TITLES[study.data.name]}, {len(study.declined)} applicants", end="\n\n")
        print(report.usual_settings(study, methods.LADDERS), end="\n\n")
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
        plots.cost_and_validity(comparisons, arguments.plots / "evidence-validity.png")
        plots.cost_and_risk(studies[0], methods.LADDERS, arguments.plots / "evidence-risk.png")
        moons.draw(arguments.plots / "evidence-moons.png")
    if arguments.peers:
        with_peers = against_peers(studies, comparisons, arguments.peer_applicants)
        show("peers", with_peers)
        show("XGBoost", against_treecf(studies, arguments.cache, arguments.peer_applicants))
        if arguments.plots:
            plots.cost_and_validity(with_peers, arguments.plots / "evidence-peers.png")


if __name__ == "__main__":
    main()
