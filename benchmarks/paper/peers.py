"""The `dice-ml` and `ellice` packages, each through its public interface.

They are slower than the other methods, so they get 30 applicants. DiCE is credited with the cheapest of 30
answers, and ElliCE with the best of its three modes. At commit `f8e3d0b`, with `dice-ml` 0.12 and `ellice`
0.1.4, this was the mean cost at 99% validity or, in brackets, the best validity that was reached:

                      Ours, variants   Ours, neighborhood   DiCE              ElliCE
    HELOC ℓ1          0.485            1.099                (95.1% at 1.23)   0.739
    HELOC ℓ2          0.172            0.330                (92.5% at 0.70)   0.240
    German Credit ℓ1  1.571            2.508                4.208             2.921
    German Credit ℓ2  0.570            0.813                1.724             1.064
    CTG ℓ1            0.335            0.378                0.438             0.396
    CTG ℓ2            0.185            0.196                0.410             0.268
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from io import StringIO
from typing import NamedTuple

import dice_ml
import ellice
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException
from torch import nn

from benchmarks.paper.study import Study
from benchmarks.paper.sweeps import ORDERS, Ladder
from core.arrays import Array
from core.settings import Norm

DICE_THRESHOLDS = (0.5, 0.9, 0.99, 0.9999, 0.999999)
# DiCE aims at variety, so it is asked for many answers and credited with the cheapest.
DICE_ANSWERS = 30
EPSILONS = (3e-4, 1e-3, 2e-3, 4e-3, 0.01, 0.02, 0.04)
WIDE_EPSILONS = (3e-3, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)


class ElliceMode(NamedTuple):
    """ElliCE's own rate of 0.1 moves every feature by a tenth of its range at once, and overshoots."""

    ridge: float = 1e-4
    sparse: bool = False
    rate: float = 0.01
    steps: int = 1000


# The sparse mode searches anew for each feature that it adds. Its steps still cover a feature's range.
SPARSE = ElliceMode(ridge=0.01, sparse=True, rate=0.04, steps=30)


def dice(study: Study, norm: Norm, thresholds: Sequence[float]) -> Iterator[Array]:
    for threshold in thresholds:
        found = zip(_dice_answers(study, threshold), study.origins, strict=True)
        yield np.array([own[np.linalg.norm(own - origin, ORDERS[norm], 1).argmin()] for own, origin in found])


@cache
def _dice_answers(study: Study, threshold: float) -> list[Array]:
    """Each applicant's answers, which serve both norms."""
    table, names = _training_table(study), _names(study)
    precision = dict.fromkeys(names, 4)
    data = dice_ml.Data(
        dataframe=table, continuous_features=names, continuous_features_precision=precision, outcome_name="y"
    )
    explainer = dice_ml.Dice(data, dice_ml.Model(nn.Sequential(study.network, nn.Sigmoid()), backend="PYT"))
    answers = []
    for origin in study.origins:
        try:
            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                found = explainer.generate_counterfactuals(
                    pd.DataFrame([origin], columns=names),
                    DICE_ANSWERS,
                    desired_class=1,
                    stopping_threshold=threshold,
                    posthoc_sparsity_param=None,
                    random_seed=0,
                )
            answers.append(found.cf_examples_list[0].final_cfs_df[names].to_numpy(float).clip(0, 1))
        except UserConfigValidationException:  # This is how DiCE says that it found none.
            answers.append(np.full((1, len(names)), np.nan))
    return answers


def ellipsoid(mode: ElliceMode, study: Study, norm: Norm, epsilons: Sequence[float]) -> Iterator[Array]:
    return (_ellice_answers(mode, study, epsilon) for epsilon in epsilons)


@cache
def _ellice_answers(mode: ElliceMode, study: Study, epsilon: float) -> Array:
    """ElliCE has no choice of norm, so its answers serve both."""
    names = _names(study)
    explainer = ellice.Explainer(study.network, ellice.Data(_training_table(study), "y"), device="cpu")
    with warnings.catch_warnings(action="ignore"):
        found = explainer.generate_counterfactuals(
            pd.DataFrame(study.origins, columns=names),
            robustness_epsilon=epsilon,
            regularization_coefficient=mode.ridge,
            sparsity=mode.sparse,
            optimization_params={"learning_rate": mode.rate, "max_iterations": mode.steps},
            progress_bar=False,
        )
    return found[names].to_numpy(float)


def _names(study: Study) -> list[str]:
    return [feature.name for feature in study.data.schema.features]


def _training_table(study: Study) -> pd.DataFrame:
    table = pd.DataFrame(study.scaled(study.data.train_points), columns=_names(study))
    return table.assign(y=study.data.train_labels)


LADDERS = (
    Ladder("DiCE", "threshold", DICE_THRESHOLDS, dice),
    Ladder("ElliCE", "epsilon", EPSILONS, partial(ellipsoid, ElliceMode())),
    Ladder("ElliCE", "epsilon at ridge 0.01", WIDE_EPSILONS, partial(ellipsoid, ElliceMode(ridge=0.01))),
    Ladder("ElliCE", "epsilon when sparse", WIDE_EPSILONS, partial(ellipsoid, SPARSE)),
)
