"""Write a problem as the arrays that the compiled search takes."""

from collections.abc import Mapping, Sequence

import numpy as np

from core.arrays import Array
from core.compiling import Records
from core.features.rules import Condition
from core.models.model import Model
from core.models.trees.flat_trees import Bins
from core.problem.problem import Problem
from core.solvers.trees.arrays import APPLICANT_FIELDS, FEATURE, Space
from core.solvers.trees.rules import FormulaWriter


class TreeEncoding:
    """The arrays that all requests to one set of trees share. `bins` has the thresholds of all the trees."""

    def __init__(self, model: Model, bins: Bins) -> None:
        schema = model.schema
        writer = FormulaWriter(schema)
        self.formulas = writer.formulas()
        features = self._features = np.zeros(len(schema), FEATURE)
        for name in ("is_category", "has_levels", "is_integer", "is_derived", "is_clipped"):
            features[name] = getattr(schema, name)
        features["least"], features["most"], features["has_step"] = schema.low, schema.high, schema.step > 0
        features["is_source"][[source for each in schema.derivations for source in each.sources]] = True
        features["is_linked"], features["is_whole"] = (
            features["is_source"] | schema.is_ruled,
            model.whole_noise,
        )
        breakpoints = _breakpoints(model, bins, writer.conditions)
        self._breakpoints = _join(breakpoints, features, "breakpoints")
        self._specials = _barred(schema.specials, features)

    def space(self, problem: Problem, row: int) -> Space:
        features, settings = self._features.view(np.uint8).copy().view(FEATURE), problem.settings
        for name in APPLICANT_FIELDS:
            features[name] = getattr(problem, name)[row]
        features["grid"], features["per"] = problem.grid_ratio(row)
        features["unit_cost"] = problem.unit_cost
        schema, origin = problem.schema, problem.origin[[row]]
        if (aged := schema.aged(origin, problem.months[[row]], schema.is_protected)) is not origin:
            features["aging"] = np.nan_to_num(aged - origin)[0] * ~schema.is_derived
        barred = _barred(problem.barred, features) if settings.constraints else self._specials
        most = len(features) if settings.max_changes is None else min(settings.max_changes, len(features))
        return Space(
            features, barred, self._breakpoints, problem.norm.power, problem.norm.is_maximum, int(most)
        )


def _join(parts: Sequence[Array], features: Records, name: str) -> Array:
    """Concatenate the features' arrays, and note each one's slice in the feature's record."""
    ends = np.cumsum([0, *map(len, parts)])
    features[f"{name}_start"], features[f"{name}_stop"] = ends[:-1], ends[1:]
    return np.concatenate(parts)


def _barred(positions: Mapping[int, Sequence[float]], features: Records) -> Array:
    return _join(
        [np.array(positions.get(c, ()), dtype=float) for c in range(len(features))], features, "barred"
    )


def _breakpoints(model: Model, bins: Bins, conditions: Sequence[Condition]) -> list[Array]:
    """Return, for each feature, `[n, 2]` positions on either side of each threshold and each rule's limit.

    They keep as far from a threshold as rounding can move a value. See `Rounding`.
    """
    schema, rounding = model.schema, model.rounding
    thresholds = [bins.thresholds(column) for column in range(len(schema))]
    table = np.zeros((max(map(len, thresholds)), len(schema)))
    for column, own in enumerate(thresholds):
        table[: len(own), column] = own
    sides, step = [], np.where(schema.step > 0, schema.step, 1)
    for toward, nearest in ((-1, np.nextafter(table, -np.inf)), (1, table)):
        on_grid = toward * np.ceil(toward * nearest / step) * step
        # For a number without a step one more digit costs next to nothing, so it always keeps the full
        # distance.
        sides.append(
            nearest + toward * np.where(schema.step > 0, rounding.doubt(on_grid), rounding.bound(nearest))
        )
    found = [[np.stack([side[: len(own), c] for side in sides], axis=1)] for c, own in enumerate(thresholds)]
    for condition in conditions:
        limits = np.array([condition.low, condition.high, *(condition.positions or ())])
        limits = limits[np.isfinite(limits)]
        found[condition.column] += [np.nextafter(limits[:, None], [-np.inf, np.inf]), np.c_[limits, limits]]
    return [np.sort(np.concatenate(parts), axis=0) for parts in found]
