"""Find, from the lender's own scores, the settings that a model's file leaves out.

The search changes one setting at a time and keeps what brings the scores nearer, until nothing does. Its
result is only a proposal: `core.models.parity` then holds the model to every row.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, softmax

from core.arrays import Array, Indices, Mask
from core.decision import finite_logit
from core.models.formats.booster import Booster, groups_of_codes
from core.models.formats.builder import GraphBuilder
from core.models.formats.fields import plain
from core.models.formats.file import ModelFile
from core.models.formats.matching import Source
from core.models.formats.points import Card
from core.models.formats.scoring import Scoring
from core.models.model import Model
from core.models.omissions import find_omissions, likely_missing_codes, uncoded_features
from core.models.parity import rounding_of

ROWS, ROWS_PER_LEVEL = 600, 10
ROUNDS = 8
MAX_CODES, MAX_MISSING_CODES = 300, 6
USUAL_FILL_VALUES = (0, -1, -99, -999, -9999, -99999, 999, 9999, 99999, 999999)
# Some offset fits any single row, so an offset is accepted only if at least this many rows agree on it.
MIN_OFFSET_ROWS = 10
# For each setting that a file may leave open, the statement that nothing unusual is done.
USUAL: dict[str, dict[str, Any]] = {
    "missing_values": {"missing_values": []},
    "fill_value": {"missing_values": []},
    "special_codes": {"special_codes": []},
    "offset": {"offset": 0},
    "best_iteration": {"best_iteration": False},
}


def find_scoring(file: ModelFile, model: Model, points: Array, theirs: Array) -> Scoring | None:
    """Return the settings under which the file gives the lender's scores at these points, if any do.

    `model` is the file with the settings that were stated, and those stay as they are. Of the rest, the
    result has those that change a score or that the file leaves open, as far as the scores settle them.
    """
    points, theirs = points[~np.isnan(theirs)], theirs[~np.isnan(theirs)]
    if not len(points):
        return None
    ours, rounding, stated = model.predict(points), rounding_of(model, theirs), file.scoring
    differs = ~(np.abs(ours - theirs) <= rounding)
    if isinstance(file, Booster):
        if not differs.any() and not find_omissions(file, model.schema, points):
            return stated
        rows = _telling_rows(file, model, points, differs)
        found = _BoosterSearch(file, model, points[rows], theirs[rows], rounding[rows]).run()
        return found and _with_usual_values(file, found, model, points)
    scoring = stated
    if differs.any() and isinstance(file, Card) and stated.special_codes is None:
        scoring = _with_special_codes(file, model, points, theirs - ours, rounding)
        ours = _card_points(replace(file, scoring=scoring), model, points)
    offset = _offset_between(theirs - rounding - ours, theirs + rounding - ours, theirs - ours)
    if offset is None or (offset and ("offset" not in file.settings or stated.offset is not None)):
        return None
    return _with_usual_values(file, replace(scoring, offset=offset) if offset else scoring, model, points)


def _card_points(card: Card, model: Model, points: Array) -> Array:
    graph = GraphBuilder(model.schema)
    return graph.session(card.add_to(graph)).table(points)[:, 0]


def _with_special_codes(card: Card, model: Model, points: Array, gaps: Array, rounding: Array) -> Scoring:
    """Find the numbers in a card's Special rows. `gaps` are the lender's scores less those of the card."""

    def differs(gaps: Array) -> Mask:
        return ~(np.abs(gaps - np.median(np.nan_to_num(gaps))) <= 2 * rounding)

    is_wrong, ours, counts = differs(gaps), model.predict(points), Counter[float]()
    for source, _ in card.special_rows(model.schema):
        values = points[:, source.column]
        if not source.feature.has_levels:
            # Every row with a code is scored wrongly, or else every row without one.
            for rows in (is_wrong, ~is_wrong):
                counts.update(values[rows & ~np.isnan(values) & ~np.isin(values, values[~rows])].tolist())
    likely = likely_missing_codes(model.schema, points)[:MAX_MISSING_CODES] if counts else []
    scoring, wrong = card.scoring, is_wrong.sum()
    for code in dict.fromkeys([*likely, *(code for code, _ in counts.most_common(MAX_MISSING_CODES))]):
        tried = replace(scoring, special_codes=[*(scoring.special_codes or ()), plain(code)])
        left = differs(gaps + ours - _card_points(replace(card, scoring=tried), model, points)).sum()
        # One row proves nothing about a number that does not look like a code: its score may just be wrong.
        if left < wrong - (code not in likely):
            scoring, wrong = tried, left
    return scoring


def _with_usual_values(file: ModelFile, scoring: Scoring, model: Model, points: Array) -> Scoring:
    """State as usual each setting that the file leaves open, once the scores have shown that it is."""
    for fault in find_omissions(replace(file, scoring=scoring), model.schema, points):
        scoring = Scoring.from_json(scoring.to_json() | USUAL.get(fault.field.removeprefix("scoring."), {}))
    return scoring


def find_level_orders(
    model: Model, points: Array, theirs: Array, columns: Sequence[int]
) -> dict[int, Indices]:
    """Return, for these features of any model, the order of their levels that gives the lender's scores.

    The result is empty if no order does. It serves files that take a level by its position in `values`.
    """
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(theirs)))[: 5 * ROWS]
    points, theirs, rounding = points[rows], theirs[rows], rounding_of(model, theirs[rows])
    moved, orders = points.copy(), dict[int, Indices]()

    def errors() -> Array:
        return np.sqrt(np.maximum(np.nan_to_num(np.abs(model.predict(moved) - theirs), nan=1) - rounding, 0))

    for _ in range(ROUNDS):
        for column in columns:
            count, has_level = len(model.schema.features[column].values), ~np.isnan(points[:, column])
            levels, costs = points[has_level, column].astype(int), []
            for position in range(count):
                moved[has_level, column] = position
                costs.append(np.bincount(levels, errors()[has_level], count))
            positions = linear_sum_assignment(np.column_stack(costs) - 1e-12 * np.eye(count))[1]
            moved[has_level, column], orders[column] = positions[levels], np.argsort(positions)
        if len(rows) and not errors().any():
            return orders
    return {}


def _offset_between(lowest: Array, highest: Array, differences: Array) -> float | None:
    """Return a number that lies between each row's `lowest` and `highest`, if there is one. It prefers 0."""
    low, high = lowest.max(), highest.min()
    if low <= 0 <= high:
        return 0
    if not low <= high or len(lowest) < MIN_OFFSET_ROWS:
        return None
    middle = np.median(differences)
    return round(float(middle if low + 1e-6 < middle < high - 1e-6 else (low + high) / 2), 6)


def _telling_rows(file: Booster, model: Model, points: Array, differs: Mask) -> Indices:
    """Pick some rows at random, some of those that differ, and some with each level and each likely code."""
    order = np.random.default_rng(0).permutation(len(points))
    groups = [
        (points == code).any(1) for code in likely_missing_codes(model.schema, points)[:MAX_MISSING_CODES]
    ]
    for column, feature, _ in file.coded_sources(model.schema).values():
        groups += [points[:, column] == level for level in range(min(len(feature.values), MAX_CODES))]
    own = [order[group[order]][:ROWS_PER_LEVEL] for group in groups]
    return np.unique(np.concatenate([order[:ROWS], order[differs[order]][: ROWS // 2], *own]))


class _BoosterSearch:
    """A search for a booster's settings, which tries them on the columns that the library itself is given."""

    def __init__(self, file: Booster, model: Model, points: Array, theirs: Array, rounding: Array) -> None:
        self.file, self.model, self.points, self.theirs, self.rounding = file, model, points, theirs, rounding
        self.stated = file.scoring
        self.sources = {
            column: source
            for column, source in file.coded_sources(model.schema).items()
            if source.feature.name not in self.stated.codes and file.rules[column]
            if len(source.feature.values) <= MAX_CODES
        }
        self.has_free_offset = self.stated.offset is None and "offset" in file.settings
        # The offset belongs to the second class, and the lender's scores may be those of the first.
        self.sign = 1 if 1 in model.scores.columns else -1
        self._function = cache(
            lambda is_cut: replace(file, scoring=Scoring(best_iteration=is_cut)).margin_function()
        )

    def run(self) -> Scoring | None:
        """Return the settings, if any are found.

        An offset is tried last, so that it never hides a simpler cause.
        """
        for fits_offset in (False, True)[: 1 + self.has_free_offset]:
            scoring = self.stated
            for _ in range(ROUNDS):
                if found := self._confirmed(scoring):
                    return self._settled(found)
                if (better := self._improved(scoring, fits_offset)) == scoring:
                    break
                scoring = better
        return None

    def _columns(self, scoring: Scoring) -> Array:
        return replace(self.file, scoring=scoring).columns_of(self.model.schema, self.points)

    def _log_odds(self, scoring: Scoring, columns: Array | None = None) -> Array:
        """Return the log-odds of the class that the lender scores."""
        columns = self._columns(scoring) if columns is None else columns
        margins = self._function(bool(scoring.best_iteration))(scoring.prepared(columns))
        if margins.shape[1] == 1:
            return self.sign * (margins[:, 0] + (scoring.offset or 0))
        chances = softmax(margins, axis=1) if self.file.link == "Softmax" else expit(margins)
        return finite_logit(chances[:, self.model.scores.columns].sum(1))

    def _errors(self, log_odds: Array) -> Array:
        """Return each row's error beyond rounding, as a square root.

        The root favors settings that get some rows exactly right over those that get all rows nearly right.
        """
        return np.sqrt(np.maximum(np.abs(expit(log_odds) - self.theirs) - self.rounding, 0))

    def _with_offset(self, scoring: Scoring) -> Scoring:
        gap = np.median(finite_logit(self.theirs) - self._log_odds(scoring))
        return replace(scoring, offset=(scoring.offset or 0) + self.sign * float(gap))

    def _improved(self, scoring: Scoring, fits_offset: bool) -> Scoring:
        def fitted(candidate: Scoring) -> Scoring:
            return self._with_offset(candidate) if fits_offset else candidate

        scoring = fitted(scoring)
        for column, source in self.sources.items():
            codes, costs = self._costs(scoring, column, source)
            chosen = codes[linear_sum_assignment(costs)[1]]
            scoring = fitted(_with_codes(scoring, source, chosen))
        candidates = [scoring, *map(fitted, self._alternatives(scoring))]
        return min(candidates, key=lambda candidate: self._errors(self._log_odds(candidate)).sum().round(9))

    def _alternatives(self, scoring: Scoring) -> Iterator[Scoring]:
        """Yield the settings that differ from these in one thing other than the codes and the offset."""
        if self.stated.missing_values is None:
            taken = set(scoring.missing_values or ())
            for code in (*likely_missing_codes(self.model.schema, self.points)[:MAX_MISSING_CODES], 0):
                yield replace(scoring, missing_values=sorted(taken ^ {plain(code)}) or None)
        if self.stated.fill_value is None and np.isnan(self.points).any():
            yield from (replace(scoring, fill_value=value) for value in (None, *USUAL_FILL_VALUES))
        if self.stated.best_iteration is None and self.file.best_trees:
            yield replace(scoring, best_iteration=not scoring.best_iteration)

    def _costs(self, scoring: Scoring, column: int, source: Source) -> tuple[Array, Array]:
        """Return the codes that a column may have, and the `[levels, codes]` errors of each level's rows."""
        count, rules = len(source.feature.values), self.file.rules[column]
        tested: list[float] = [code for rule in rules for code in rule.categories or ()]
        tested += [edge for edge in self.file.fields[column].edges if edge < MAX_CODES]
        last = int(min(max(count, max(tested, default=0) + 1), MAX_CODES))
        codes = np.unique([*range(last + 1), *(source.feature.numbers or ())]).astype(float)
        columns, levels = self._columns(scoring), self.points[:, source.column]
        has_level, costs = ~np.isnan(levels), []
        for code in codes:
            columns[has_level, column] = code
            errors = self._errors(self._log_odds(scoring, columns))
            costs.append(np.bincount(levels[has_level].astype(int), errors[has_level], count))
        # Among equals, take codes that count from 0, and then those nearest to the levels' own positions.
        distances = np.minimum(np.abs(codes - np.arange(count)[:, None]), MAX_CODES)
        return codes, np.column_stack(costs) + 2e-7 * (codes >= count) + 1e-12 * distances**2

    def _confirmed(self, scoring: Scoring) -> Scoring | None:
        """Return the settings, with their exact offset, if they reproduce every score."""
        if not self.has_free_offset:
            return None if self._errors(self._log_odds(scoring)).any() else scoring
        ours = self._log_odds(replace(scoring, offset=None))
        lowest, highest = self.theirs - self.rounding, self.theirs + self.rounding
        offset = _offset_between(
            np.where(lowest > 0, finite_logit(lowest) - ours, -np.inf),
            np.where(highest < 1, finite_logit(highest) - ours, np.inf),
            finite_logit(self.theirs) - ours,
        )
        return None if offset is None else replace(scoring, offset=self.sign * offset or None)

    def _settled(self, scoring: Scoring) -> Scoring:
        """Keep the codes that the scores leave no doubt about."""
        schema, codes = self.model.schema, dict(self.stated.codes)
        uncoded = [feature.name for feature in uncoded_features(self.file, schema)]
        for column, source in self.sources.items():
            levels = np.zeros((len(source.feature.values), len(schema)))
            levels[:, source.column] = range(len(levels))
            usual, found = (
                replace(self.file, scoring=own).columns_of(schema, levels)[:, column]
                for own in (self.stated, scoring)
            )
            is_needed = source.feature.name in uncoded or (usual != found).any()
            if is_needed and not self._is_in_doubt(scoring, column, source, found):
                codes = dict(_with_codes(Scoring(codes), source, found).codes)
        inferred = sorted({*(scoring.inferred_codes or ()), *codes.keys() - self.stated.codes.keys()})
        return replace(scoring, codes=codes, inferred_codes=inferred or None)

    def _is_in_doubt(self, scoring: Scoring, column: int, source: Source, found: Array) -> bool:
        """Return whether other codes, which the trees tell from these, would give the same scores.

        Two levels may be able to swap their codes. Or a level may fit a free code, so that all codes lie as
        close together as before, as happens when the table has no row of it.
        """
        codes, costs = self._costs(scoring, column, source)
        fits = costs[:, np.searchsorted(codes, found)] < 1e-6
        groups = groups_of_codes(self.file.rules[column], codes)
        own = groups[np.searchsorted(codes, found)]
        may_move = (costs < 1e-6) & ~np.isin(codes, found) & (own[:, None] != groups)
        moved = (np.append(np.delete(found, level), codes[code]) for level, code in np.argwhere(may_move))
        may_swap = (fits & fits.T & (own[:, None] != own)).any()
        return bool(may_swap or any(np.ptp(others) <= np.ptp(found) for others in moved))


def _with_codes(scoring: Scoring, source: Source, codes: Array) -> Scoring:
    pairs = sorted(zip(map(plain, codes.tolist()), map(str, source.feature.values), strict=True))
    own = {level: code for code, level in pairs}
    return replace(scoring, codes={**scoring.codes, source.feature.name: own})
