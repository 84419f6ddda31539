"""Scorecards: the live model's bins, with new points."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices
from core.models.formats.builder import GraphBuilder, Levels
from core.models.formats.piecewise import Cases
from core.models.formats.sums import Term, add_sum
from core.models.onnx.cuts import along
from core.refits.family import Family, Fit, Recipe, Scaling
from core.refits.logistic import fit_logistic

# A feature with more steps than this is a curve, and a card with more bins is too large to fit.
MAX_STEPS, MAX_BINS = 64, 1000
SWEPT_VALUES = 512
# In log-odds, the least difference that is no rounding error, and how exactly the points must add up.
STEP, SUM_TOLERANCE = 1e-5, 2e-3


class FittedCharacteristic(NamedTuple):
    """A feature's intervals: one up to each of `edges`, one above them all, and one for a missing value.

    `totals` has the live model's total in each, with all other features held still. Intervals of one total
    are one bin, and `bins` numbers them.
    """

    column: int
    edges: Array
    totals: Array
    bins: Indices

    def interval(self, points: Array) -> Indices:
        values = points[:, self.column]
        return np.where(np.isnan(values), len(self.edges) + 1, np.searchsorted(self.edges, values))


@dataclass(frozen=True)
class FittedScorecard(Fit):
    """A fitted scorecard. `values` has the log-odds of each characteristic's intervals."""

    characteristics: Sequence[FittedCharacteristic]
    values: Sequence[Array]
    intercept: float

    def totals(self, points: Array) -> Array:
        pairs = zip(self.characteristics, self.values, strict=True)
        return self.intercept + np.sum([values[own.interval(points)] for own, values in pairs], axis=0)

    def add_to(self, graph: GraphBuilder, scaling: Scaling) -> str:
        terms = []
        for own, values in zip(self.characteristics, self.values, strict=True):
            *cases, missing = (scaling.slope * values).tolist()
            variable = graph.variables[own.column]
            edges = () if isinstance(variable, Levels) else tuple(own.edges.tolist())
            terms.append(Term(Cases(variable=variable, edges=edges, cases=tuple(cases), missing=missing)))
        return add_sum(graph, terms, [scaling.slope * self.intercept + scaling.shift], as_trees=True)


class Scorecard(Family):
    name = "scorecard"

    def is_own(self) -> bool:
        """Return whether the score is a sum of one step function per feature, and not boosted stumps."""
        flat = self.model.trees.flat if self.model.trees else None
        if self.model.network or (flat and len(flat.roots) > 2 * len(self.loans.schema)):
            return False
        if (
            not self.live.characteristics
            or sum(own.bins.max() for own in self.live.characteristics) > MAX_BINS
        ):
            return False
        errors = np.abs(self.live.totals(self.loans.probes) - self.live_totals(self.loans.probes))
        return bool(np.nanquantile(errors, 0.99) < SUM_TOLERANCE)

    @cached_property
    def live(self) -> FittedScorecard:
        """The live model as a card, measured by moving one feature at a time from a middling applicant."""
        totals = self.live_totals(self.loans.probes[:256])
        middle = np.nanargmin(np.abs(totals))
        base, features = self.loans.probes[middle], self.loans.schema.features
        found = (self._measure(base, column) for column, f in enumerate(features) if f.model_input)
        used = [own for own in found if own and own.bins.any()]
        return FittedScorecard(used, [own.totals - totals[middle] for own in used], totals[middle])

    def _measure(self, base: Array, column: int) -> FittedCharacteristic | None:
        feature, positions = self.loans.schema.features[column], self._positions(column)
        totals = self.live_totals(along(base, column, positions))
        if feature.has_levels:
            edges = positions[:-1]
        else:
            positions, totals = positions[~np.isnan(totals)], totals[~np.isnan(totals)]
            steps = np.flatnonzero(np.abs(np.diff(totals)) > STEP)
            if not len(totals) or len(steps) > MAX_STEPS:
                return None
            edges = self._edges(base, column, positions[steps], positions[steps + 1], totals[steps])
            totals = totals[np.append(steps, -1)]
        can_miss = feature.nullable or feature.derived
        missing = self.live_totals(along(base, column, np.array([np.nan]))) if can_miss else totals[0]
        totals = np.append(totals, missing)
        totals = np.nan_to_num(totals, nan=np.nanmin(totals))
        return FittedCharacteristic(
            column, edges, totals, np.unique(np.rint(totals / STEP), return_inverse=True)[1]
        )

    def _positions(self, column: int) -> Array:
        """Return rising positions of a feature, with one in every bin as far as can be told."""
        feature = self.loans.schema.features[column]
        if feature.has_levels:
            return np.arange(float(len(feature.values)))
        seen = np.unique(self.loans.points[:, column])
        cuts = self.model.trees.cuts.get(column, ()) if self.model.trees else ()
        spread = seen[:: math.ceil(len(seen) / SWEPT_VALUES)]
        positions = np.unique([*spread, *np.ravel(cuts), *feature.bounds, *feature.special_positions])
        return positions[np.isfinite(positions)]

    def _edges(self, base: Array, column: int, low: Array, high: Array, totals: Array) -> Array:
        """Bisect each step for the last position that still has the total of `low`."""
        is_whole = self.loans.schema.features[column].kind == "integer"
        for _ in range(64):
            middle = np.floor((low + high) / 2) if is_whole else (low + high) / 2
            if not ((low < middle) & (middle < high)).any():
                break
            is_same = np.abs(self.live_totals(along(base, column, middle)) - totals) <= STEP
            low, high = np.where(is_same, [middle, high], [low, middle])
        return low

    def recipes(self) -> Iterator[Recipe]:
        yield {"weight_of_evidence": True, "ridge": 1}
        yield from ({"weight_of_evidence": False, "ridge": ridge} for ridge in (1, 10, 100))

    @cached_property
    def _bins_of_rows(self) -> list[Indices]:
        return [own.bins[own.interval(self.loans.points)] for own in self.live.characteristics]

    def fit(self, recipe: Recipe, weights: Array, random: np.random.Generator) -> FittedScorecard:
        """Fit a logistic regression on each bin's weight of evidence, or on an indicator of each bin."""
        characteristics, rows = self.live.characteristics, self._bins_of_rows
        codes = [
            self._evidence(bins, own.bins.max() + 1, weights)[:, None]
            if recipe["weight_of_evidence"]
            else np.eye(own.bins.max() + 1)
            for own, bins in zip(characteristics, rows, strict=True)
        ]
        inputs = np.hstack([code[bins] for code, bins in zip(codes, rows, strict=True)])
        fitted = fit_logistic(inputs, self.loans.is_favorable, weights, recipe["ridge"])
        *parts, intercept = np.split(fitted, np.cumsum([code.shape[1] for code in codes]))
        values = [
            (code @ part)[own.bins] for own, code, part in zip(characteristics, codes, parts, strict=True)
        ]
        return FittedScorecard(characteristics, values, float(intercept[0]))

    def _evidence(self, bins: Indices, count: int, weights: Array) -> Array:
        """Return each bin's log-odds less the table's. An added average loan keeps a pure bin finite."""
        share = np.average(self.loans.is_favorable, weights=weights)
        good = np.bincount(bins, weights * self.loans.is_favorable, count) / share
        bad = np.bincount(bins, weights * ~self.loans.is_favorable, count) / (1 - share)
        return np.log((good + 1) / (bad + 1))

    def around_live(self, fit: Fit, recipe: Recipe, scaling: Scaling) -> FittedScorecard:
        assert isinstance(fit, FittedScorecard)
        whole, live = self.fit(recipe, self.loans.weights, np.random.default_rng(0)), self.live
        triples = zip(fit.values, whole.values, live.values, strict=True)
        return replace(
            fit,
            values=[own - usual + wanted / scaling.slope for own, usual, wanted in triples],
            intercept=fit.intercept - whole.intercept + (live.intercept - scaling.shift) / scaling.slope,
        )
