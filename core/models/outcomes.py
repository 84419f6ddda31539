"""Check a model against the outcomes in its table, which show whether it approves the right class."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from core.arrays import Array, Mask
from core.columns import Column, fold
from core.errors import InputError, require
from core.features.feature import Level, level_key, yes_or_no
from core.models.formats.fields import plain
from core.models.formats.matching import listed

if TYPE_CHECKING:
    from core.models.model import Model

_BAD = re.compile(
    r"\b(bad|default\w*|delinq\w*|charged? ?offs?|writ(e|ten) ?offs?|npl|unpaid|declined|rejected|denied"
    r"|\w*ausfall|ausgefallen|schlecht|impago|moroso|malo|d[eé]faut|mauvais)\b"
)
_GOOD = re.compile(r"\b(good|repaid|paid|creditworthy|approved|accepted|gut|bueno|bon)\b")
_NEGATION = re.compile(r"\b(not?|non|never|kein)\b")
# If nothing says which outcome is the good one, the lender has to confirm one that is rarer than this.
RARE_SHARE = 0.4


def is_outcome_name(name: str) -> bool:
    """Return whether a column's name says that it holds a good or a bad outcome."""
    return _is_good(name) is not None


def check_outcomes(
    model: "Model", scores: Array, column: Column, favorable_value: Level | None, *, is_label: bool
) -> None:
    """Refuse a model that gives its best `scores` to the rows with a bad outcome in `column`.

    The good outcome is `favorable_value`, or else what the column's values or its name say. With `is_label`,
    the lender named the column, and otherwise only its name suggests that it holds outcomes.
    """
    is_known = np.isfinite(column.values) & ~np.isnan(scores)
    distinct = np.unique(column.values[np.isfinite(column.values)])
    levels = [column.levels[int(value)] if column.levels else plain(value) for value in distinct.tolist()]
    if not is_label and len(levels) != 2:
        return
    values, merits = column.values[is_known], model.decision.logit(scores[is_known])
    good = good_levels(column.name, levels, favorable_value)
    named = "unfavorable_class" if model.decision.approved_when == "at_most" else "favorable_class"
    field = "output" if model.decision.points else named
    if good:
        is_good = np.isin(values, distinct[good])
        if (auc := _clear_auc(merits, is_good)) is not None and auc < 0.5:
            cure = (
                "More points must mean a better applicant."
                if model.decision.points
                else "Name the other class."
            )
            raise InputError(
                field,
                f"The class looks swapped: the model would approve the bad loans. It ranks the rows whose "
                f"'{column.name}' is {listed([levels[index] for index in good])} below the others (AUC "
                f"{auc:.2f}). {cure} If another value is a good loan, state it as favorable_value.",
            )
    elif is_label and len(levels) == 2 and (auc := _clear_auc(merits, values == distinct[1])) is not None:
        favored = int(auc > 0.5)
        share = (values == distinct[favored]).mean()
        require(
            share >= RARE_SHARE,
            field,
            f"The class looks swapped: the model would approve the rows whose '{column.name}' is "
            f"{levels[favored]}, which only {share:.0%} are. Name the other class or, if those are the good "
            f"loans, state {levels[favored]} as favorable_value.",
        )


def _is_good(text: str) -> bool | None:
    """Return True if a name or a value speaks of a good outcome, False if of a bad one, and else None."""
    words = fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d]", " ", text))
    is_good, is_bad = bool(_GOOD.search(words)), bool(_BAD.search(words))
    return None if is_good == is_bad else is_good != bool(_NEGATION.search(words))


def good_levels(name: str, levels: Sequence[Level], stated: Level | None) -> list[int]:
    """Return the indices of the levels that are good outcomes, or none if nothing tells which."""
    if stated is not None:
        key, answer = level_key(fold(str(stated))), yes_or_no(stated)
        found = [i for i, level in enumerate(levels) if level_key(fold(str(level))) == key]
        found = found or [i for i, level in enumerate(levels) if yes_or_no(level) is answer is not None]
        require(found, "favorable_value", f"No row of '{name}' has this value. It has {listed(levels)}.")
        return found
    meanings = [_is_good(str(level)) for level in levels]
    if True in meanings or False in meanings:
        return [
            i for i, meaning in enumerate(meanings) if meaning or (True not in meanings and meaning is None)
        ]
    answers, by_name = list(map(yes_or_no, levels)), _is_good(name)
    return (
        [] if by_name is None or None in answers else [i for i, own in enumerate(answers) if own == by_name]
    )


def _clear_auc(merits: Array, is_good: Mask) -> float | None:
    """Return the AUC if it is at least three standard errors from 0.5, the AUC of chance, and else None."""
    good, bad = merits[is_good], np.sort(merits[~is_good])
    if not len(good) or not len(bad):
        return None
    below = np.searchsorted(bad, good, "left") + np.searchsorted(bad, good, "right")
    auc = float(below.mean() / 2 / len(bad))
    error = math.sqrt((len(merits) + 1) / (12 * len(good) * len(bad)))
    return auc if abs(auc - 0.5) > max(3 * error, 0.03) else None
