"""Finds cheap plans on the assumption that gains add up across features: a multiple-choice knapsack."""

import numpy as np
from numpy.typing import NDArray

from core.arrays import Array
from core.problem.problem import Problem

Selections = NDArray[np.intp]

# The most entries that the table of completions holds at once.
MAX_COMPLETIONS = 40_000
LEAST_GAIN = 1e-9


class Knapsack:
    """Each feature's useful moves, by rising effort.

    A move is useful if it gains more than any cheaper one. The tables are `[Q, F]`, for up to Q moves of each
    feature.

    Row 0 leaves a feature at the origin. A *plan* is a row for each feature. Gains count from the origin, and
    an effort is infinite where a feature has no more moves.
    """

    def __init__(self, values: Array, efforts: Array, gains: Array, problem: Problem) -> None:
        self.norm, self.max_changes = problem.norm, problem.settings.max_changes
        self.features = np.arange(values.shape[1])
        order = np.lexsort((-gains, efforts), axis=0)
        ranked = gains[order, self.features]
        is_record = np.ones(ranked.shape, dtype=bool)
        is_record[1:] = ranked[1:] > np.maximum.accumulate(ranked, 0)[:-1] + LEAST_GAIN
        counts = is_record.sum(0)
        records = np.argsort(~is_record, axis=0, kind="stable")[: counts.max()]
        rows = order[records, self.features], self.features
        self._exists = np.arange(counts.max())[:, None] < counts
        self.positions, self.gains = values[rows], np.where(self._exists, gains[rows], 0)
        self.efforts = np.where(self._exists, efforts[rows], np.inf)
        self.prices = self.efforts**self.norm.power

    def points(self, plans: Selections) -> Array:
        return self.positions[plans, self.features]

    def gain(self, plans: Selections) -> Array:
        return self.gains[plans, self.features].sum(-1)

    def cost(self, plans: Selections) -> Array:
        return self.norm(self.efforts[plans, self.features])

    def within(self, efforts: Array) -> Selections:
        """Return the best plan that asks no more of any feature than these efforts."""
        return (self.efforts <= efforts * (1 + 1e-9)).sum(0) - 1

    def path(self) -> Selections:
        """Return the plans that are best for some price of gain, in order from no change to the most gain."""
        rows, features = np.nonzero(self._exists[1:])
        rates = self._rates()[rows + 1, features]
        order = np.argsort(
            self.efforts[rows + 1, features] if self.norm.is_maximum else -rates, kind="stable"
        )
        steps = np.zeros((len(order) + 1, len(self.features)), dtype=np.intp)
        steps[np.arange(1, len(steps)), features[order]] = rows[order] + 1
        plans = np.maximum.accumulate(steps, 0)
        if self.max_changes is not None:
            rate = np.append(0, rates[order])[:, None] * (not self.norm.is_maximum)
            surplus = self.gains[plans, self.features] - rate * self.prices[plans, self.features]
            ranks = np.argsort(np.argsort(np.where(plans > 0, -surplus, np.inf), axis=1), axis=1)
            plans[ranks >= self.max_changes] = 0
        return plans[np.append(True, (plans[1:] != plans[:-1]).any(1))]

    def _rates(self) -> Array:
        """Return each move's least gain per unit of price, compared with any cheaper move of its feature."""
        is_cheaper = np.tri(len(self.gains), k=-1, dtype=bool)[..., None]
        with np.errstate(invalid="ignore"):
            extra = np.maximum(self.prices[:, None] - self.prices, 1e-30)
        return np.where(is_cheaper, (self.gains[:, None] - self.gains) / extra, np.inf).min(1)

    def variations(self, plan: Selections, budget: float) -> Selections:
        """Return the plans that differ from this one in the move of a single feature."""
        rows, features = np.nonzero(self.efforts < budget)
        plans = np.tile(plan, (len(rows), 1))
        plans[np.arange(len(rows)), features] = rows
        return plans[rows != plan[features]]


class Completions:
    """The plans within the budget that differ from a base in one feature. Tables are `[B, Q, F]`."""

    def __init__(self, knapsack: Knapsack, bases: Selections, budget: float) -> None:
        bases = self._bases = bases[:: 1 + len(bases) * knapsack.gains.size // MAX_COMPLETIONS]
        gains, prices = knapsack.gains[bases, knapsack.features], knapsack.prices[bases, knapsack.features]
        if knapsack.norm.is_maximum:
            ranked = np.sort(np.pad(prices, ((0, 0), (1, 0))), axis=1)
            largest_other = np.where(prices == ranked[:, -1:], ranked[:, -2:-1], ranked[:, -1:])
            totals = np.maximum(np.expand_dims(largest_other, 1), knapsack.prices)
        else:
            totals = (prices.sum(1, keepdims=True) - prices)[:, None] + knapsack.prices
        allowed = totals < budget**knapsack.norm.power
        if knapsack.max_changes is not None:
            others = np.sign(bases).sum(1, keepdims=True) - np.sign(bases)
            allowed &= others[:, None] + (np.arange(len(knapsack.gains)) > 0)[:, None] <= knapsack.max_changes
        self._entries = np.flatnonzero(allowed)
        self._shape, self._prices = totals.shape, totals.ravel()[self._entries]
        self._gains = ((gains.sum(1, keepdims=True) - gains)[:, None] + knapsack.gains).ravel()[self._entries]

    def cheapest(self, need: float, count: int) -> Selections:
        """Return the cheapest plans that gain what is needed, or else those that gain the most.

        No plan is returned twice, even in a later call.
        """
        enough = np.flatnonzero(self._gains >= need)
        if len(enough):
            picks = enough[_smallest(self._prices[enough], 6 * count)]
        else:
            picks = _smallest(-self._gains, count)
        picks = picks[self._gains[picks] > -np.inf]
        base, row, feature = np.unravel_index(self._entries[picks], self._shape)
        plans = self._bases[base]
        plans[np.arange(len(plans)), feature] = row
        # The same plan comes from several bases, with the same price and gain.
        keys = self._prices[picks].round(12) + 1j * self._gains[picks].round(9)
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        given = np.sort(firsts)[:count]
        self._gains[picks[np.isin(firsts[which], given)]] = -np.inf
        return plans[given]


def _smallest(values: Array, count: int) -> NDArray[np.intp]:
    """Return the indices of the `count` smallest values, in order."""
    some = np.argpartition(values, count)[:count] if len(values) > count else np.arange(len(values))
    return some[np.argsort(values[some], kind="stable")]
