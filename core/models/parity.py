"""Compare a model file's scores with those that the lender's own system gave the same rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from core.answers import Notice
from core.arrays import Array, Mask
from core.decision import finite_logit
from core.errors import InputError, require
from core.models.model import Model

# A cause is named where it explains at least this share of the rows.
EXPLAINED_SHARE = 0.9
# Arithmetic in float32 may move a probability, and a number of points, by this much.
PROBABILITY_NOISE, POINTS_NOISE = 2e-5, 1e-3


class Comparison(NamedTuple):
    """The result of a comparison with the lender's scores.

    `summary` has the `rows` compared, their `max_difference` and the number of `decisions_changed`.
    """

    summary: dict[str, float]
    notices: list[Notice]


def compare_scores(model: Model, parts: Iterable[tuple[Array, Array, Array]]) -> Comparison:
    """Compare the model's scores with the lender's, and raise an error if any differ by more than rounding.

    Each of the `parts` holds points, the lender's scores for them or NaN, and their lines in the file. The
    error names the likeliest cause.
    """
    columns, examples = [], list[Array]()
    for points, scores, lines in parts:
        columns.append(np.stack([model.predict(points), scores, lines])[:, ~np.isnan(scores)])
        if sum(map(np.size, examples)) < 1_000_000:
            examples.append(points[~np.isnan(scores)])
    ours, theirs, lines = np.concatenate(columns, axis=1)
    require(len(theirs), "score_column", "The column is empty.")
    differs = ~(np.abs(ours - theirs) <= rounding_of(model, theirs))
    if differs.any():
        first = differs.argmax()
        raise InputError(
            "score_column",
            f"The file's scores differ from this column in {differs.sum():,} of {len(ours):,} rows. On line "
            f"{lines[first]:.0f} it gives {ours[first]:.6g}, not {theirs[first]:.6g}. "
            + (
                _cause_in_scale(model, ours, theirs)
                or _cause_in_rows(model, np.concatenate(examples), differs)
            ),
        )
    changed = model.decision.passes(ours) != model.decision.passes(theirs)
    largest = float(np.nanmax(np.abs(ours - theirs)))
    summary = {"rows": len(ours), "max_difference": largest, "decisions_changed": int(changed.sum())}
    message = (
        f"The lender's own scores are rounded, and so decide {changed.sum():,} of {len(ours):,} reference "
        f"rows differently from the file. The first is on line {lines[changed.argmax()]:.0f}."
    )
    return Comparison(summary, [Notice("decisions_differ", message)] if changed.any() else [])


def rounding_of(model: Model, theirs: Array) -> Array:
    """Return how far each of the lender's scores may lie from the file's, given its number of decimals.

    That is a unit of its last decimal. Whole points or percents are up to half of one away.
    """

    def has_decimals(decimals: int) -> Mask:
        return np.isclose(theirs, theirs.round(decimals), rtol=1e-7, atol=0)

    if model.decision.points:
        noise, coarsest, most = POINTS_NOISE, 0, 0.1
    else:
        noise, coarsest, most = PROBABILITY_NOISE, 2, 1e-3
    if has_decimals(coarsest).all():
        return np.full(len(theirs), 0.501 * 10.0**-coarsest + model.file_rounding)
    decimals = range(coarsest + 2, coarsest + 4)
    units = np.select([has_decimals(d - 1) for d in decimals], [most, most / 10], most / 100)
    return np.maximum(units, noise) + model.file_rounding


def _cause_in_scale(model: Model, ours: Array, theirs: Array) -> str | None:
    """Name a cause that moves every row's score in the same way."""
    rounding = rounding_of(model, theirs)

    def explains(guess: Array, tolerance: Array | float = rounding) -> bool:
        return bool((np.abs(guess - theirs) <= tolerance).mean() >= EXPLAINED_SHARE)

    if explains(ours):
        return None
    if len(np.unique(theirs)) <= 2 < len(np.unique(ours)):
        return "The column has only two values, like an outcome or a decision. Name the one with the scores."
    if model.decision.points:
        if explains(ours + (offset := np.nanmedian(theirs - ours))):
            return f"The column is mostly {offset:+g} points from the file. Check the base points."
    elif explains(1 - ours):
        return "The column has the other class's probability. Check favorable_class and unfavorable_class."
    elif explains(100 * ours, 0.501) or explains(100 * (1 - ours), 0.501):
        return "The column is in percent. Write it as a probability, or with a % sign."
    elif ((theirs < 0) | (theirs > 1)).any():
        return "The column has values outside 0 to 1, like points or log-odds. Give one with probabilities."
    elif explains(
        expit(finite_logit(ours) + (offset := np.median(finite_logit(theirs) - finite_logit(ours))))
    ):
        return (
            f"The column's log-odds are mostly {offset:+.4g} from the file's. Check its intercept or offset."
        )
    steps = np.diff(theirs[np.argsort(ours)])
    if len(np.unique(ours)) > 20 and (steps >= -2 * rounding.max()).all():
        return (
            "The column ranks the rows as the file does, so your system probably calibrates or caps the "
            "scores afterwards. Export the model with that step."
        )
    if np.ptp(ours) > 0 and np.ptp(theirs) > 0 and np.corrcoef(ours, theirs)[0, 1] < -0.5:
        return "The column runs against the file's scores. Check favorable_class and unfavorable_class."
    return None


def _lie_at_edges(model: Model, points: Array) -> bool:
    """Return whether the score of nearly each row changes if one of its fractions moves by 0.005."""
    scores, changes = model.predict(points), np.zeros(len(points), bool)
    for column, feature in enumerate(model.schema.features):
        for step in (-0.005, 0.005) if not feature.has_levels and (points[:, column] % 1 > 0).any() else ():
            changes |= model.predict(points + step * (np.arange(points.shape[1]) == column)) != scores
    return bool(len(points) and changes.mean() >= EXPLAINED_SHARE)


def _cause_in_rows(model: Model, points: Array, differs: Mask) -> str:
    """Name what the rows that differ have in common. `points` are the first rows of the table."""
    own, schema = differs[: len(points)], model.schema
    has_code = (schema.is_unknown(points) & ~np.isnan(points)).any(1)
    if model.format == "points" and _lie_at_edges(model, points[own & ~has_code]):
        return (
            "Such rows lie within 0.005 of the end of a bin, so the card's intervals are probably rounded. "
            "Export them with all their digits, which optbinning does when it is fitted with show_digits=8."
        )
    groups = {}
    for feature, values, is_unknown in zip(
        schema.features, points.T, schema.is_unknown(points).T, strict=True
    ):
        cause = f"have a missing or special value in '{feature.name}'. Check how your system treats it."
        groups[cause] = is_unknown
        if feature.has_levels:
            is_affected = np.isin(
                values,
                [v for v in np.unique(values[own]) if 2 * own[values == v].sum() > (values == v).sum()],
            )
            groups[f"have certain levels of '{feature.name}'. Check its codes, or its values' order."] = (
                is_affected
            )
    cause = "have missing or special values. Check whether your system fills them in first."
    groups[cause] = schema.is_unknown(points).any(1)
    overlaps = {cause: (rows & own).sum() / max((rows | own).sum(), 1) for cause, rows in groups.items()}
    fitting = [cause for cause, rows in groups.items() if rows[own].sum() >= EXPLAINED_SHARE * own.sum() > 0]
    if fitting := [cause for cause in fitting if groups[cause].mean() < EXPLAINED_SHARE]:
        return f"Those rows {max(fitting, key=overlaps.__getitem__)}"
    if differs.mean() < 1 - EXPLAINED_SHARE:
        return (
            "The other rows agree. Check whether those scores were overridden, or computed before the "
            "table's values were rounded or updated, and empty the cells of such scores."
        )
    stale = "The column may come from another version of the model, or from scores calibrated afterwards."
    return f"{stale} {model.mismatch_causes}"
