"""Find the outcomes of past loans in a report's table, on which its challenger is fitted."""

import json
from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np

from app.tables.records import Records
from core.arrays import Array, Mask
from core.columns import fold
from core.errors import InputError, require
from core.models.formats.fields import plain
from core.models.outcomes import good_levels, is_outcome_name
from core.reports.challenger import FEWEST_LOANS
from model_store.formats import ReportParams

# A column with more different values holds no outcomes.
MOST_LEVELS = 12


class Outcomes(NamedTuple):
    """A column's outcomes, for every row of the file. A blank, as a declined applicant has, is not known."""

    label: str
    is_known: Mask
    is_bad: Mask

    def among(self, points: Array, numbers: list[int]) -> tuple[Array, Mask] | None:
        """Return those of these rows whose outcome is known, unless either outcome is too rare to learn."""
        is_bad = self.is_bad[numbers][is_known := self.is_known[numbers]]
        return (points[is_known], is_bad) if min(is_bad.sum(), (~is_bad).sum()) >= FEWEST_LOANS else None


def find_outcomes(records: Records, params: ReportParams) -> Outcomes | None:
    """Return the request's `label`, or else the model's, or else the one column named like an outcome.

    A column that the request did not ask for never fails the report.
    """
    with nullcontext() if params.label else suppress(InputError):
        return _read_outcomes(records, params)
    return None


def _read_outcomes(records: Records, params: ReportParams) -> Outcomes | None:
    definition, favorable = json.loads(params.definition), params.favorable_value
    own = [name for name in records.extra_names if fold(name) == fold(definition.get("label", ""))]
    named = [name for name in records.extra_names if is_outcome_name(name)]
    if params.label:
        names = [records.extra_name(params.label, "label")]
    else:
        names = own or [name for name in named if name != definition.get("score_column")]
    if names == own and favorable is None:
        favorable = definition.get("favorable_value")
    found = []
    for column in map(records.extra_column, names):
        distinct = np.unique(column.values[is_known := np.isfinite(column.values)])
        if len(distinct) <= (MOST_LEVELS if params.label or own else 2):
            levels = [
                column.levels[int(each)] if column.levels else plain(each) for each in distinct.tolist()
            ]
            if good := good_levels(column.name, levels, favorable):
                found.append(Outcomes(column.name, is_known, ~np.isin(column.values, distinct[good])))
    message = "Name a column with a few outcomes, and state that of a good loan as favorable_value."
    require(found or not params.label, "label", message)
    return found[0] if len(found) == 1 else None
