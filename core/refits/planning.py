"""Choose how refits mirror a live model: their family, their recipe and the size of their samples.

Planning takes several fits of the whole table, which can be large. So it goes in steps of one fit each, and a
job stores the `Planning` between two of them.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import expit

from core.arrays import Array, Mask
from core.decision import finite_logit
from core.models.model import Model
from core.ranks import rank_correlation
from core.refits.checks import COMPARED_ROWS, check_resemblance, check_table
from core.refits.family import Family, Scaling
from core.refits.fitting import FAMILIES, family_of, fit_sample
from core.refits.loans import PastLoans
from core.refits.networks import LinearFamily, NetworkFamily
from core.refits.plans import Candidate, Planning, RefitPlan
from core.refits.trees import BoostedTrees

# How many fits try each size of a bootstrap sample, and how often one recipe may be tuned.
TRIAL_FITS, MAX_TUNINGS = 3, 3


def plan_refits(model: Model, points: Array, is_favorable: Mask, seed: int) -> RefitPlan:
    """Plan refits on `[n, F]` loans and their outcomes, or say why they would not resemble the model."""
    planning = start_planning(model, points, is_favorable, seed)
    while not planning.is_done:
        planning = continue_planning(model, points, is_favorable, planning)
    return planning.plan


def start_planning(model: Model, points: Array, is_favorable: Mask, seed: int) -> Planning:
    """Check the table, and list the recipes with which the live model may have been trained."""
    loans = PastLoans.sampled(model.schema, points, is_favorable)
    scores = model.predict(loans.points)
    check_table(model, loans, scores)
    loans = replace(loans, bad_weight=_bad_weight(model, scores, loans.is_favorable))
    own = next((family for kind in FAMILIES.values() if (family := kind(model, loans)).is_own()), None)
    families = [own] if own else [kind(model, loans) for kind in _nearest_families(model)]
    candidates = [Candidate(family.name, recipe) for family in families for recipe in family.recipes()]
    first = candidates[0]
    return Planning(
        RefitPlan(first.family, not own, [], seed, first.recipe, loans.bad_weight, 1, 0), candidates
    )


def continue_planning(model: Model, points: Array, is_favorable: Mask, planning: Planning) -> Planning:
    """Take one more step: try the next recipe or, once all are tried, fit one trial refit."""
    if planning.candidates:
        plan = replace(planning.plan, family=planning.candidates[0].family)
        planning = _try_recipe(family_of(model, plan, points, is_favorable), planning)
        if not planning.candidates:
            check_resemblance(planning.correlation)
        return planning
    planning = _try_sample_size(family_of(model, planning.plan, points, is_favorable), planning)
    return replace(planning, plan=replace(planning.plan, notes=_notes(planning.plan)))


def _nearest_families(model: Model) -> list[type[Family]]:
    """Return the families that may stand in for any other graph. They keep the model's kind of search."""
    if model.network:
        return [LinearFamily, NetworkFamily]
    return [BoostedTrees] if model.has_trees else [LinearFamily, NetworkFamily, BoostedTrees]


def _bad_weight(model: Model, scores: Array, is_favorable: Mask) -> float:
    """Return the weight of a bad loan at which the live model's errors cancel out, as in its training."""
    if model.decision.points:
        return 1.0
    chances = model.decision.probability(scores)
    ratio = (np.nansum(1 - chances[is_favorable]) + 1) / (np.nansum(chances[~is_favorable]) + 1)
    return float(np.clip(ratio, 0.02, 50))


def _scored(family: Family, points: Array) -> tuple[Array, Array]:
    """Return those of the points that the live model scores, and its totals there."""
    live = family.live_totals(points)
    return points[~np.isnan(live)], live[~np.isnan(live)]


def _try_recipe(family: Family, planning: Planning) -> Planning:
    """Fit the first candidate on the whole table. Tune it, or keep it if it is the nearest to the model."""
    (_, recipe, tunings), *others = planning.candidates
    weights = family.loans.weights
    fits = [family.fit(recipe, weights, np.random.default_rng(number)) for number in range(family.repeats)]
    if tunings < MAX_TUNINGS and (tuned := family.tuned(recipe, fits[0])):
        return replace(planning, candidates=[Candidate(family.name, tuned, tunings + 1), *others])
    probes, live = _scored(family, family.loans.probes)
    totals = [fit.totals(probes) for fit in fits]
    slope, shift = _scaling(live, np.concatenate(totals), (_margins(family, live) < 0).mean())
    distance = _distance(family, live, slope * np.mean(totals, axis=0) + shift)
    if planning.distance is not None and planning.distance <= distance:
        return replace(planning, candidates=others)
    rows, live = _scored(family, family.loans.points[:COMPARED_ROWS])
    correlation = rank_correlation(live, np.mean([fit.totals(rows) for fit in fits], axis=0))
    plan = replace(planning.plan, family=family.name, recipe=recipe, slope=slope, shift=shift)
    return Planning(replace(plan, sample_share=family.sample_shares[0]), others, distance, correlation)


def _scaling(live: Array, fitted: Array, declined: float) -> Scaling:
    """Give the fitted totals the spread of the live ones, and about the same share below the cutoff."""
    spreads = [np.quantile(totals, np.linspace(0.05, 0.95, 19)).std() for totals in (live, fitted)]
    slope = spreads[0] / spreads[1] if min(spreads) > 0 else 1.0
    near_cutoff = np.clip(declined + np.linspace(-0.05, 0.05, 11), 0.01, 0.99)
    shift = np.mean(np.quantile(live, near_cutoff) - slope * np.quantile(fitted, near_cutoff))
    return Scaling(float(slope), float(shift))


def _margins(family: Family, totals: Array) -> Array:
    return (totals if family.is_logit else finite_logit(totals)) - family.model.decision.cutoff_logit


def _distance(family: Family, first: Array, second: Array) -> float:
    """Return the mean squared difference in loss, in which points far from the cutoff count for little."""
    return float(np.mean((expit(_margins(family, first)) - expit(_margins(family, second))) ** 2))


def _try_sample_size(family: Family, planning: Planning) -> Planning:
    """Shrink the samples until refits differ from each other as much as they do from the live model.

    The live model is the one product of the lender's own recipe that is known. If it stands out among the
    refits, the next retrain will too.
    """
    plan, (probes, live) = planning.plan, _scored(family, family.loans.probes)
    if not (smaller := [share for share in family.sample_shares if share < plan.sample_share]):
        return replace(planning, is_done=True)
    fit = fit_sample(family, plan, [0, len(planning.trials), 1])
    trials = [*planning.trials, (plan.slope * fit.totals(probes) + plan.shift).tolist()]
    if len(trials) < TRIAL_FITS:
        return replace(planning, trials=trials)
    among = np.mean([_distance(family, *pair) for pair in combinations(np.array(trials), 2)])
    if np.mean([_distance(family, live, totals) for totals in np.array(trials)]) <= among:
        return replace(planning, trials=[], is_done=True)
    return replace(planning, plan=replace(plan, sample_share=smaller[0]), trials=[])


def _notes(plan: RefitPlan) -> list[str]:
    notes = []
    if plan.is_nearest:
        notes.append(f"The model is of no family that can be refitted. The nearest stands in: {plan.family}.")
    if plan.sample_share < FAMILIES[plan.family].sample_shares[0]:
        notes.append(
            "The live model differs from fits of this table more than they do from each other. So each refit "
            f"is fitted on {plan.sample_share:.0%} as many loans, which makes the refits vary more."
        )
    return notes
