"""Write a problem as the arrays that the compiled search takes."""

from collections.abc import Mapping, Sequence

import numpy as np

from core.arrays import Array
from core.compiling import Records
from core.features.rules import Condition, Implies, Linear
from core.features.schema import Schema
from core.models.model import Model
from core.models.trees.flat_trees import Bins
from core.problem.problem import Problem
from core.solvers.trees import arrays
from core.solvers.trees.arrays import APPLICANT_FIELDS, FEATURE, FORMULA, TERM, Formulas, Space


class Encoding:
    """What all requests to one set of trees share. `bins` has the thresholds of all of them."""

    def __init__(self, model: Model, bins: Bins) -> None:
        schema = model.schema
        self.formulas = FormulaWriter(schema).formulas()
        features = self._features = np.zeros(len(schema), FEATURE)
        for name in ("is_category", "has_levels", "is_integer", "is_derived", "is_clipped"):
            features[name] = getattr(schema, name)
        features["least"], features["most"], features["has_step"] = schema.low, schema.high, schema.step > 0
        features["is_source"][[source for each in schema.derivations for source in each.sources]] = True
        features["is_linked"], features["is_whole"] = (
            features["is_source"] | schema.is_ruled,
            model.whole_noise,
        )
        breakpoints = _breakpoints(model, bins)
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
    """Each feature's array in a row, with its slice noted in the feature's record."""
    ends = np.cumsum([0, *map(len, parts)])
    features[f"{name}_start"], features[f"{name}_stop"] = ends[:-1], ends[1:]
    return np.concatenate(parts)


def _barred(positions: Mapping[int, Sequence[float]], features: Records) -> Array:
    return _join(
        [np.array(positions.get(c, ()), dtype=float) for c in range(len(features))], features, "barred"
    )


def _breakpoints(model: Model, bins: Bins) -> list[Array]:
    """For each feature, `[n, 2]` positions on either side of the trees' thresholds and the rules' limits.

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
        # Without a step, one more digit costs next to nothing, so it is spent even where there is no doubt.
        sides.append(
            nearest + toward * np.where(schema.step > 0, rounding.doubt(on_grid), rounding.bound(nearest))
        )
    found = [[np.stack([side[: len(own), c] for side in sides], axis=1)] for c, own in enumerate(thresholds)]
    for rule in schema.rules:
        for condition in rule.when + rule.then if isinstance(rule, Implies) else ():
            limits = np.array([condition.low, condition.high, *(condition.positions or ())])
            limits = limits[np.isfinite(limits)]
            found[condition.column] += [
                np.nextafter(limits[:, None], [-np.inf, np.inf]),
                np.c_[limits, limits],
            ]
    return [np.sort(np.concatenate(parts), axis=0) for parts in found]


class FormulaWriter:
    """Collects a schema's derived features and rules."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._entries: list[tuple[float, ...]] = []
        self._terms: list[tuple[float, ...]] = []
        self._numbers: list[float] = []

    def formulas(self) -> Formulas:
        schema = self._schema
        for column, formula, sources in schema.derivations:
            kind = arrays.SUM if formula.linear else arrays.RATIO if formula.ratio else arrays.PRODUCT
            factors = formula.linear.values() if formula.linear else [1.0] * len(sources)
            self._add(kind, [self._term(*pair) for pair in zip(sources, factors, strict=True)], column=column)
        for column, _, _ in schema.derivations:
            self._add(arrays.RANGE, [self._term(column)], column=column)
        for rule in schema.rules:
            if isinstance(rule, Linear):
                pairs = zip(rule.columns, rule.coefficients, strict=True)
                terms = [self._term(column, factor, rule.amounts.get(column)) for column, factor in pairs]
                kind = arrays.LINEAR_CHANGE if rule.of_change else arrays.LINEAR
                self._add(kind, terms, limits=(rule.low, rule.high))
            else:
                terms = [self._condition(condition) for condition in rule.when + rule.then]
                self._add(arrays.POLICY if rule.is_strict else arrays.IMPLIES, terms, when=len(rule.when))
        entries, all_terms = np.array(self._entries, FORMULA), np.array(self._terms, TERM)
        return Formulas(entries, all_terms, np.array(self._numbers, dtype=float), len(schema.derivations))

    def _add(
        self,
        kind: int,
        terms: list[tuple[float, ...]],
        column: int = -1,
        when: int = 0,
        limits: tuple[float, float] = (0, 0),
    ) -> None:
        start, underlying = len(self._terms), self._schema.underlying([int(term[0]) for term in terms])
        self._terms += terms + [self._term(c) for c in underlying if not self._schema.is_derived[c]]
        self._entries.append(
            (kind, column, start, start + when, start + len(terms), len(self._terms), *limits)
        )

    def _term(
        self, column: int, coefficient: float = 1, listed: Array | Sequence[float] | None = None
    ) -> tuple[float, ...]:
        start = len(self._numbers)
        self._numbers.extend(() if listed is None else listed)
        return column, listed is not None, start, len(self._numbers), len(self._numbers), coefficient, 0, 0

    def _condition(self, condition: Condition) -> tuple[float, ...]:
        head = self._term(condition.column, listed=condition.positions)[:4]
        self._numbers.extend(condition.excluded)
        return *head, len(self._numbers), 1, condition.low, condition.high
