"""Refuse a table on which refits would not resemble the live model, and name the likely cause."""

import math
from collections.abc import Sequence

import numpy as np

from core.arrays import Array, Mask
from core.errors import require
from core.models.model import Model
from core.ranks import ranks
from core.refits.loans import PastLoans

LEAST_OF_A_CLASS = 50
LEAST_AUC = 0.55
# Of the ranks that refits and the live model give to the table's loans.
LEAST_CORRELATION = 0.6
# Cohen's kappa: how much of the way from chance to full agreement the refits' decisions must go.
LEAST_KAPPA = 0.3
COMPARED_ROWS = 5000
SAME_LOANS = "Use the loans that the model was trained on, or later ones of the same product."


def check_table(model: Model, loans: PastLoans, scores: Array) -> None:
    """Refuse a table that does not belong to the model. `scores` are the live model's for its loans."""
    good, bad = loans.is_favorable.sum(), (~loans.is_favorable).sum()
    require(good, "favorable_value", "No loan has this outcome. Give the label's value for a good loan.")
    counts = f"The table has {good:,} good loans and {bad:,} bad ones"
    enough = min(good, bad) >= LEAST_OF_A_CLASS
    require(enough, "label", f"{counts}, and refits need {LEAST_OF_A_CLASS} of each. Use a larger table.")
    _check_population(model, loans, scores)
    is_scored = ~np.isnan(scores)
    _check_outcomes(model, scores[is_scored], loans.is_favorable[is_scored])


def _check_population(model: Model, loans: PastLoans, scores: Array) -> None:
    schema = model.schema
    unscored = np.isnan(scores).mean()
    require(
        unscored < 0.5, "file_id", f"The model gives no score to {unscored:.0%} of the loans. {SAME_LOANS}"
    )
    is_outside = ((loans.points < schema.low) | (loans.points > schema.high)) & ~schema.is_unknown(
        loans.points
    )
    names = [name for name, share in zip(schema.names, is_outside.mean(0), strict=True) if share > 0.5]
    # A range can be narrow on purpose, since it bounds advice. One side of the cutoff being empty cannot.
    hint = f" Most of them lie outside the range of {', '.join(names[:5])}: check the units." * bool(names)
    approved = model.decision.passes(scores).mean()
    verb = "declines" if approved else "approves"
    message = (
        f"The model {verb} none of the table's loans, so refits cannot be compared with it at the cutoff."
    )
    require(0 < approved < 1, "file_id", f"{message}{hint} {SAME_LOANS}")


def _check_outcomes(model: Model, scores: Array, is_favorable: Mask) -> None:
    good, bad = max(is_favorable.sum(), 1), max((~is_favorable).sum(), 1)
    auc = (ranks(model.decision.logit(scores))[is_favorable].sum() / good - (good + 1) / 2) / bad
    # Three standard errors of the AUC of a score that knows nothing.
    least = max(LEAST_AUC, 0.5 + 3 * math.sqrt((good + bad + 1) / (12 * good * bad)))
    require(
        auc > 1 - least,
        "favorable_value",
        f"The model scores the loans with this outcome lower than the others (AUC {auc:.2f}), so the classes "
        "look swapped. Give the label's value for a good loan, or check the model's favorable class.",
    )
    require(
        auc >= least,
        "label",
        f"The model's score hardly predicts this column (AUC {auc:.2f}). Name the outcome that the model was "
        f"trained on. If this is it, the table is of another population. {SAME_LOANS}",
    )
    # A model that has learned its training rows by heart also decides them all rightly, but by wide margins.
    is_copy = (model.decision.passes(scores) == is_favorable).mean() > 0.999
    require(
        not is_copy or (np.abs(model.decision.margin(scores)) < 0.2).mean() < 0.02,
        "label",
        "This column holds the model's own decisions, and refits on those vary too little. Name the column "
        "that says how each loan turned out.",
    )


def check_resemblance(correlation: float) -> None:
    """Refuse a table whose best fit has this low a rank correlation with the live model."""
    require(
        correlation >= LEAST_CORRELATION,
        "label",
        f"A fit of this table ranks applicants unlike the live one (correlation {correlation:.2f}). "
        f"The label is another outcome, or the table is too small or of another population. {SAME_LOANS}",
    )


def agreement(model: Model, refits: Sequence[Model], points: Array) -> float:
    """Return the share of `[n, F]` points that a refit decides as the live model does, or refuse it."""
    points = points[:: math.ceil(len(points) / COMPARED_ROWS)]
    scores = model.predict(points)
    points, live = points[~np.isnan(scores)], model.decision.passes(scores[~np.isnan(scores)])
    theirs = np.array([refit.decision.passes(refit.predict(points)) for refit in refits])
    share = float((theirs == live).mean())
    chance = live.mean() * theirs.mean() + (1 - live.mean()) * (1 - theirs.mean())
    require(
        share - chance >= LEAST_KAPPA * (1 - chance),
        "file_id",
        f"The refits decide {share:.0%} of the loans as the live model does, and chance gives {chance:.0%}. "
        f"The table is too small or of another population. {SAME_LOANS}",
    )
    return share
