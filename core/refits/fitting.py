"""Fit one refit by a plan, and write it as an ONNX file."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from core.arrays import Array, Mask
from core.models.model import Model
from core.refits.export import export
from core.refits.family import Family, Fit, Scaling
from core.refits.forests import Forest
from core.refits.loans import PastLoans
from core.refits.networks import LinearFamily, NetworkFamily
from core.refits.plans import RefitPlan
from core.refits.scorecard import Scorecard
from core.refits.trees import BoostedTrees

# The first family that the live model belongs to is taken.
FAMILIES: dict[str, type[Family]] = {
    kind.name: kind for kind in (LinearFamily, NetworkFamily, Scorecard, Forest, BoostedTrees)
}

# The double bootstrap lets so many refits stand in for the live model, each with so many refits of its own.
STAND_INS, REFITS_OF_A_STAND_IN = 10, 4
# So many fits may run side by side. Each holds its own copy of the table.
MOST_THREADS = 2


def fit_refit(
    model: Model, plan: RefitPlan, points: Array, is_favorable: Mask, number: int, child: int | None = None
) -> bytes:
    """Return the ONNX file of the refit with this number. The same arguments give the same bytes.

    With `child`, return one of that refit's own refits instead. It is fitted on a resample of the very sample
    that its parent was fitted on, which is the second level of a double bootstrap.
    """
    return _refit(family_of(model, plan, points, is_favorable), plan, number, child)


def fit_refits(
    model: Model,
    plan: RefitPlan,
    points: Array,
    is_favorable: Mask,
    wanted: Sequence[tuple[int, int | None]],
    cores: int,
) -> Iterator[list[bytes]]:
    """Yield the files of `fit_refit` for these numbers and children, as many at a time as run together."""
    family = family_of(model, plan, points, is_favorable)
    count = min(MOST_THREADS, cores) if family.uses_threads else 1
    with ThreadPoolExecutor(count) as threads:
        for first in range(0, len(wanted), count):
            yield list(threads.map(lambda fit: _refit(family, plan, *fit), wanted[first : first + count]))


def _refit(family: Family, plan: RefitPlan, number: int, child: int | None) -> bytes:
    fit, scaling = fit_sample(family, plan, [plan.seed, number], child), Scaling(plan.slope, plan.shift)
    # The live model may differ from a fit of the table by its recipe, which a retrain keeps, or by its rows,
    # which a retrain does not. Half of the refits stand for each case.
    if number % 2 and not plan.is_past:
        fit = family.around_live(fit, plan.recipe, scaling)
    return export(family.model, fit, scaling, family.is_logit)


def fits_needed(count: int, on_new_loans: bool) -> list[tuple[int, int | None]]:
    """Return the `number` and `child` of every fit: first the refits, and then each stand-in's own."""
    stand_ins = range(min(STAND_INS, count) if on_new_loans and count > 1 else 0)
    children = [(number, child) for number in stand_ins for child in range(REFITS_OF_A_STAND_IN)]
    return [*((number, None) for number in range(count)), *children]


def family_of(model: Model, plan: RefitPlan, points: Array, is_favorable: Mask) -> Family:
    """Return the plan's family, set up for these loans."""
    return FAMILIES[plan.family](
        model, PastLoans.sampled(model.schema, points, is_favorable, plan.bad_weight)
    )


def fit_sample(family: Family, plan: RefitPlan, seeds: Sequence[int], child: int | None = None) -> Fit:
    """Fit the bootstrap sample that the seeds give or, with `child`, a resample of that sample."""
    random, loans = np.random.default_rng([seed % 2**64 for seed in seeds]), family.loans
    rows = loans.resample(np.arange(len(loans)), plan.sample_share, random)
    if child is not None:
        random = random.spawn(child + 1)[-1]
        rows = loans.resample(rows, plan.sample_share, random)
    return family.fit(plan.recipe, loans.weights_in(rows), random)
