"""How often a calibration grants a promise that is false, on synthetic verdicts whose validity is known.

    python -m benchmarks.bounds

A verdict is a sum of normal effects of the judge, the applicant, the advising model and chance, and it is an
approval where that sum lies below the margin that τ buys. One bound errs where it grants 95% to a true 94.9%.
Whole calibrations run too, with their own choice of the next τ. Their promise of 95% is false where the τ
that it takes has a true validity below that.
"""

import argparse
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from core.arrays import Array
from core.calibration.curve import Trial, choose, tally
from core.calibration.study import calibrate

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


class Simulation:
    """Takes the place of a `Validation`. Retrains differ by `spread`, in log-odds."""

    def __init__(self, case: Case, random: np.random.Generator) -> None:
        self.weights, self.advisers, self.by_fold = [1.0] * case.judges, case.advisers, sorted
        # The spread differs from trial to trial, so that the true τ can lie anywhere.
        self._effects, self.spread = draw_effects(case, random), random.uniform(0.2, 0.8)
        self._is_asked = NUMBERS % case.folds == np.arange(case.judges) % case.folds

    def run(self, applicants: Iterable[int], tau: float) -> list[Trial]:
        margin = max(-logit(tau), 0) / self.spread
        letters = np.where(self._is_asked, np.where(self._effects < margin, "y", "n"), "-").tolist()
        return [Trial(number, 1 + margin, "".join(letters[number])) for number in applicants]

    def errs(self) -> bool:
        """Return whether one bound grants the target to a validity that is just short of it."""
        trials = self.run(range(APPLICANTS), expit(-self.spread * ndtri(JUST_SHORT)))
        return tally(0, trials, self.weights, self.advisers).bound >= TARGET

    def true_validity(self, target: float | None) -> float:
        """Calibrate for a target or for a whole curve. Return the promise's true validity, or NaN if none."""
        point = choose(calibrate(cast(Any, self), [{}] * APPLICANTS, target), TARGET)
        return float(ndtr(-logit(point.tau) / self.spread)) if point else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=500, help="of one bound")
    parser.add_argument("--calibrations", type=int, default=200)
    parser.add_argument("--whole-curve", action="store_true", help="calibrate without a target")
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    print("| Judges | One bound errs | Granted | False | Median true validity |\n" + "| --- " * 5 + "|")
    for name, case in CASES.items():
        errs = np.mean([Simulation(case, random).errs() for _ in range(arguments.trials)])
        target = None if arguments.whole_curve else TARGET
        found = np.array(
            [Simulation(case, random).true_validity(target) for _ in range(arguments.calibrations)]
        )
        cells = errs, np.mean(found > 0), np.mean(found < TARGET), np.nanmedian(found)
        print(f"| {name} | {' | '.join(f'{cell:.1%}' for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
