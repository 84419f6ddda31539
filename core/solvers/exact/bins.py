"""Cuts each feature's range into bins: intervals inside which no tree and no condition tells values apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Mask
from core.features.rules import ROUNDING, Condition
from core.models.additive import Additive
from core.problem.problem import Problem


class FeatureBins(NamedTuple):
    """One feature's bins, as closed intervals in rising order.

    The origin is a bin of its own, whose index is `stay`. It is the last bin if the value is missing.
    """

    low: Array
    high: Array
    # The position in each bin that is nearest to the origin, and the effort of going there.
    near: Array
    efforts: Array
    stay: int

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest position, or NaN for a feature that can only be missing."""
        return np.fmin.reduce(self.low), np.fmax.reduce(self.high)


def cut(
    one: Problem,
    models: Sequence[Additive],
    conditions: Sequence[Condition],
    budget: float,
    visited: Sequence[Array],
) -> list[FeatureBins]:
    """Return every feature's bins, which cover all that one applicant can reach for `budget` or less.

    The values that the `visited` points have for derived features and their sources are bins of their own.
    """
    schema, origin = one.schema, one.origin[0]
    floor, ceiling = one.floor[0].copy(), one.ceiling[0].copy()
    starts = _starts(one, models, conditions, visited)
    found = {}
    for column in np.flatnonzero(~schema.is_derived).tolist():
        low, high = floor[column], ceiling[column]
        if not schema.is_category[column] and not np.isnan(origin[column]):
            reach = budget / one.unit_cost[column] * (1 + 1e-9)
            low, high = max(low, origin[column] - reach), min(high, origin[column] + reach)
        found[column] = _bins(one, column, starts[column], low, high, budget)
    for column, formula, sources in schema.derivations:
        least, most = np.inf, -np.inf
        if any(len(found[source].low) > 1 for source in sources):
            least, most = map(float, formula.span(*np.array([found[source].ends for source in sources]).T))
        low, high = np.fmax(floor[column], least), np.fmin(ceiling[column], most)
        low, high = low - ROUNDING * abs(low), high + ROUNDING * abs(high)
        found[column] = _bins(one, column, starts[column], low, high, budget)
    return [found[column] for column in range(len(schema))]


def _starts(
    one: Problem, models: Sequence[Additive], conditions: Sequence[Condition], visited: Sequence[Array]
) -> list[list[float]]:
    """Return, for each feature, the positions at which a bin begins."""
    schema, starts = one.schema, []
    linked = schema.underlying(np.flatnonzero(schema.is_derived).tolist())
    for column, feature in enumerate(schema.features):
        singles = [np.nan_to_num(one.origin[0, column]), *one.barred.get(column, ())]
        singles += [point[column] for point in visited if column in linked]
        starts.append([*singles, *np.nextafter(singles, np.inf), *range(len(feature.values))])
        for model in models:
            starts[-1] += model.trees.bins.thresholds(column).tolist() if model.trees else []
    for condition in conditions:
        singles = [one.baseline[0, condition.column], *(condition.positions or ()), *condition.excluded]
        starts[condition.column] += [condition.low, *singles]
        starts[condition.column] += np.nextafter([condition.high, *singles], np.inf).tolist()
    return starts


def _bins(
    one: Problem, column: int, starts: list[float], least: float, most: float, budget: float
) -> FeatureBins:
    schema, origin = one.schema, one.origin[0, column]
    edges = np.unique([start for start in starts if least < start <= most])
    low, high = np.append(least, edges), np.append(np.nextafter(edges, -np.inf), most)
    if schema.step[column]:
        ratio = schema.step_ratio[:, column]
        low, high = _on_step(low, *ratio), -_on_step(-high, *ratio) + 0.0
    is_kept: Mask = (low <= high) & ~((low == high) & np.isin(low, [origin, *one.barred.get(column, ())]))
    near = np.where(high < np.nan_to_num(origin), high, low)
    is_flat = schema.is_category[column] or np.isnan(origin)
    distances = np.full(len(near), schema.unit[column]) if is_flat else np.abs(near - origin)
    efforts = distances * one.unit_cost[column]
    is_kept &= efforts <= budget * (1 + 1e-9)
    stay = int(np.searchsorted(low[is_kept], origin))
    low, high, near = (np.insert(values[is_kept], stay, origin) for values in (low, high, near))
    return FeatureBins(low, high, near, np.insert(efforts[is_kept], stay, 0), stay)


def _on_step(values: Array, top: float, bottom: float) -> Array:
    """Round each value up to a multiple of the step `top / bottom`, with no tolerance."""
    steps = np.rint(values * bottom / top)
    return (steps + (steps * top / bottom < values)) * top / bottom + 0.0
