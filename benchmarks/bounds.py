"""How often a calibration grants a promise that is false, on synthetic verdicts whose validity is known.

    python -m benchmarks.bounds

A verdict is a sum of normal effects of the judge, the applicant, the advising model and chance, and it is an
approval where that sum lies below the margin that τ buys. One bound errs where it grants 95% to a true 94.9%.
Whole calibrations run too, with their own choice of the next τ. Their promise of 95% is false where the τ
that it takes has a true validity below that.
"""

import argparse
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtr, ndtri

from core.arrays import Array
from core.calibration.curve import Tally, Trial, choose, curve, tally
from core.calibration.grid import next_tau

TARGET, JUST_SHORT, APPLICANTS = 0.95, 0.949, 300
NUMBERS = np.arange(APPLICANTS)[:, None]
APPLICANT_SHARE = 0.2


class Case(NamedTuple):
    """`judge_share` and `adviser_share` are parts of the variance. A judge sees one of the `folds`."""

    judges: int
    judge_share: float
    folds: int = 1
    advisers: int = 1
    adviser_share: float = 0.0


CASES = {
    "5 retrains": Case(5, 0.4, folds=5),
    "10 retrains": Case(10, 0.4, folds=5),
    "30 retrains": Case(30, 0.4, folds=5),
    "double bootstrap": Case(20, 0.4, advisers=10, adviser_share=0.1),
    "double bootstrap, judges alike": Case(20, 0.1, advisers=10, adviser_share=0.05),
}


def draw_effects(case: Case, random: np.random.Generator) -> Array:
    """Return the `[applicants, judges]` sums of effects, which are standard normal."""
    rest = 1 - case.judge_share - case.adviser_share - APPLICANT_SHARE
    return (
        random.normal(0, case.judge_share**0.5, case.judges)
        + random.normal(0, case.adviser_share**0.5, case.advisers)[NUMBERS % case.advisers]
        + random.normal(0, APPLICANT_SHARE**0.5, NUMBERS.shape)
        + random.normal(0, rest**0.5, (APPLICANTS, case.judges))
    )


def tally_at(case: Case, effects: Array, tau: float, margin: float) -> Tally:
    is_asked = NUMBERS % case.folds == np.arange(case.judges) % case.folds
    letters = np.where(is_asked, np.where(effects < margin, "y", "n"), "-").tolist()
    trials = [Trial(number, 1 + margin, "".join(own)) for number, own in enumerate(letters)]
    return tally(tau, trials, [1.0] * case.judges, case.advisers)


def true_validity(case: Case, random: np.random.Generator) -> float | None:
    """Run one calibration, and return the true validity of its promise, or None if it grants none."""
    # The retrains' spread differs from trial to trial, so that the true τ falls anywhere on the grid.
    effects, spread, tallies = draw_effects(case, random), random.uniform(0.2, 0.8), list[Tally]()
    while True:
        points = curve(tallies, APPLICANTS, [1.0] * case.judges)
        if (tau := next_tau(points, [own.tau for own in tallies], TARGET)) is None:
            point = choose(points, TARGET)
            return float(ndtr(-logit(point.tau) / spread)) if point else None
        tallies.append(tally_at(case, effects, tau, max(-logit(tau), 0) / spread))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=500, help="of one bound")
    parser.add_argument("--calibrations", type=int, default=100)
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    print("| Judges | One bound errs | Granted | False | Median true validity |\n" + "| --- " * 5 + "|")
    for name, case in CASES.items():
        effects = (draw_effects(case, random) for _ in range(arguments.trials))
        errs = np.mean([tally_at(case, each, 0.3, ndtri(JUST_SHORT)).bound >= TARGET for each in effects])
        found = np.array([true_validity(case, random) or np.nan for _ in range(arguments.calibrations)])
        cells = errs, np.mean(found > 0), np.mean(found < TARGET), np.nanmedian(found)
        print(f"| {name} | {' | '.join(f'{cell:.1%}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
