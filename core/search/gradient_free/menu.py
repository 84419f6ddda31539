"""Cheap plans, if gains add up across features: a multiple-choice knapsack."""

import numpy as np
from numpy.typing import NDArray

from core.features import Array
from core.settings import Settings

Plans = NDArray[np.intp]

# Entries of the table of completions that are held at once.
MAX_COMPLETIONS = 150_000
LEAST_GAIN = 1e-9


class Menu:
    """Each feature's moves that no cheaper move matches, by rising effort. Tables are `[Q, F]`.

    Row 0 leaves a feature at the origin. A *plan* is a row for each feature. Gains count from the origin, and
    an effort is infinite where a feature has no more moves.
    """

    def __init__(self, rungs: Array, efforts: Array, gains: Array, settings: Settings) -> None:
        self.norm, self.max_changes = settings.norm, settings.max_changes
        self._features = np.arange(rungs.shape[1])
        order = np.lexsort((-gains, efforts), axis=0)
        ranked = gains[order, self._features]
        is_record = np.ones(ranked.shape, dtype=bool)
        is_record[1:] = ranked[1:] > np.maximum.accumulate(ranked, 0)[:-1] + LEAST_GAIN
        counts = is_record.sum(0)
        records = np.argsort(~is_record, axis=0, kind="stable")[: counts.max()]
        rows = order[records, self._features], self._features
        self._exists = np.arange(counts.max())[:, None] < counts
        self.positions, self.gains = rungs[rows], np.where(self._exists, gains[rows], 0)
        self.efforts = np.where(self._exists, efforts[rows], np.inf)
        self._prices = self.efforts**2 if self.norm == "l2" else self.efforts

    def points(self, plans: Plans) -> Array:
        return self.positions[plans, self._features]

    def gain(self, plans: Plans) -> Array:
        return self.gains[plans, self._features].sum(-1)

    def cost(self, plans: Plans) -> Array:
        order = {"l1": 1, "l2": 2, "linf": np.inf}[self.norm]
        return np.linalg.norm(self.efforts[plans, self._features], order, axis=-1)

    def within(self, efforts: Array) -> Plans:
        """The best plan that asks no more of any feature than these efforts."""
        return (self.efforts <= efforts * (1 + 1e-9)).sum(0) - 1

    def path(self) -> Plans:
        """The plans that are best for some price of gain, from no change to the most gain."""
        rows, features = np.nonzero(self._exists[1:])
        rates = self._rates()[rows + 1, features]
        order = np.argsort(self.efforts[rows + 1, features] if self.norm == "linf" else -rates, kind="stable")
        steps = np.zeros((len(order) + 1, len(self._features)), dtype=np.intp)
        steps[np.arange(1, len(steps)), features[order]] = rows[order] + 1
        plans = np.maximum.accumulate(steps, 0)
        if self.max_changes is not None:
            rate = np.append(0, rates[order])[:, None] * (self.norm != "linf")
            surplus = self.gains[plans, self._features] - rate * self._prices[plans, self._features]
            ranks = np.argsort(np.argsort(np.where(plans > 0, -surplus, np.inf), axis=1), axis=1)
            plans[ranks >= self.max_changes] = 0
        return plans[np.append(True, (plans[1:] != plans[:-1]).any(1))]

    def _rates(self) -> Array:
        """Each move's least gain per unit of price over any cheaper move of its feature."""
        is_cheaper = np.tri(len(self.gains), k=-1, dtype=bool)[..., None]
        with np.errstate(invalid="ignore"):
            extra = np.maximum(self._prices[:, None] - self._prices, 1e-30)
        return np.where(is_cheaper, (self.gains[:, None] - self.gains) / extra, np.inf).min(1)

    def variations(self, plan: Plans, budget: float) -> Plans:
        """The plan with any one feature at any of its rows."""
        rows, features = np.nonzero(self.efforts < budget)
        plans = np.tile(plan, (len(rows), 1))
        plans[np.arange(len(rows)), features] = rows
        return plans[rows != plan[features]]

    def completions(self, bases: Plans, need: float, budget: float, count: int) -> Plans:
        """The cheapest plans that gain what is needed, or else the most, and differ from a base in one feature."""
        bases = bases[:: 1 + len(bases) * self.gains.size // MAX_COMPLETIONS]
        gains, prices = self.gains[bases, self._features], self._prices[bases, self._features]
        others_gain = gains.sum(1, keepdims=True) - gains
        if self.norm == "linf":
            second, first = np.sort(np.pad(prices, ((0, 0), (1, 0))), axis=1)[:, -2:].T[..., None]
            totals = np.maximum(np.where(prices == first, second, first)[:, None], self._prices)
        else:
            totals = (prices.sum(1, keepdims=True) - prices)[:, None] + self._prices
        allowed = totals < (budget**2 if self.norm == "l2" else budget)
        if self.max_changes is not None:
            others = (bases > 0).sum(1, keepdims=True) - (bases > 0)
            allowed &= others[:, None] + (np.arange(len(self.gains)) > 0)[:, None] <= self.max_changes
        reached = np.where(allowed, others_gain[:, None] + self.gains, -np.inf)
        enough = allowed & (reached >= min(need, reached.max()))
        base, feature = np.nonzero(enough.any(1))
        row = enough[base, :, feature].argmax(1)
        chosen = np.argsort(totals[base, row, feature], kind="stable")[: 8 * count]
        plans = bases[base[chosen]]
        plans[np.arange(len(plans)), feature[chosen]] = row[chosen]
        return np.array(list({plan.tobytes(): plan for plan in plans}.values())[:count] or plans)
