"""Scale points into a network's inputs, and express the features' limits in those units."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
import torch

from core.arrays import Array, Indices, Mask
from core.errors import require
from core.features.feature import Feature
from core.features.schema import Schema
from core.models.onnx.inputs import matrix
from core.training.generator import Limits
from core.training.network import Floats

Scaling = Literal["range", "standard"]

# A value is clipped if it lies more than this many interquartile ranges beyond the quartiles.
FENCE = 4
MAX_COLUMNS = 5000
MAX_CELLS = 50_000_000


class _Column(NamedTuple):
    """A column of the file's input matrix: the index of its feature and, if that is one-hot, its level."""

    place: int
    feature: Feature
    level: int | None


@dataclass(frozen=True, eq=False)
class Encoding:
    """How points become inputs: `(value − center) · gain` for each column of the file's input matrix.

    A missing value is first replaced by `fill`. With `clips`, values are then held between `floor` and
    `ceiling`. Each column in `flagged` gets a further input at the end, an *indicator* that is 1 where its
    value was missing.
    """

    schema: Schema
    fill: Array
    floor: Array
    ceiling: Array
    center: Array
    gain: Array
    flagged: Indices
    clips: bool

    @classmethod
    def fit(cls, schema: Schema, points: Array, scaling: Scaling) -> Self:
        """Scale the clipped training values to [0, 1], or to mean 0 and deviation 1. One-hot columns stay."""
        _check_size(len(points), len(_columns(schema)))
        values = matrix(schema, points)
        known = matrix(schema, np.where(schema.is_unknown(points), np.nan, points))
        fitted = [
            _fit_column(known[:, i], values[:, i], scaling)
            if column.level is None
            else _fit_level(values[:, i])
            for i, column in enumerate(_columns(schema))
        ]
        fill, floor, ceiling, center, gain = np.array(fitted).T
        clips = bool(((values < floor) | (values > ceiling)).any())
        return cls(schema, fill, floor, ceiling, center, gain, np.flatnonzero(np.isnan(values).any(0)), clips)

    @classmethod
    def by_ranges(cls, schema: Schema) -> Self:
        """Map each feature's declared range to [0, 1], as the entropic risk paper does.

        All must be numbers.
        """
        low, high = schema.low, schema.high
        return cls(schema, low, low, low + schema.unit, low, (high > low) / schema.unit, np.arange(0), False)

    @property
    def is_one_hot(self) -> Mask:
        """Which of the network's inputs stand for one level each."""
        return np.pad([column.level is not None for column in _columns(self.schema)], (0, len(self.flagged)))

    @property
    def is_frozen(self) -> Mask:
        """Which of the network's inputs, indicators included, belong to a feature that cannot change."""
        frozen = np.array([not _can_move(self.schema, column.feature) for column in _columns(self.schema)])
        return np.concatenate([frozen, frozen[self.flagged]])

    def is_known_number(self, points: Array) -> Mask:
        """Return which of the points' inputs are numbers that are neither missing nor special.

        Indicators are not.
        """
        known = ~self.schema.is_unknown(points)[:, [column.place for column in _columns(self.schema)]]
        return np.pad(known, ((0, 0), (0, len(self.flagged)))) & ~self.is_one_hot

    def inputs(self, points: Array) -> Floats:
        values = matrix(self.schema, points)
        missing = np.isnan(values)
        scaled = self._scale(np.where(missing, self.fill, values))
        return np.concatenate([scaled, missing[:, self.flagged]], axis=1, dtype=np.float32)

    def _scale(self, values: Array) -> Array:
        return ((values.clip(self.floor, self.ceiling) if self.clips else values) - self.center) * self.gain

    def limits(self, points: Array, device: torch.device) -> Limits:
        """Return where advice could take each point.

        Missing and special values stay, and so do the indicators.
        """
        columns = _columns(self.schema)
        ranges = np.array([_range(column) for column in columns]).T
        ranges = np.where(np.isfinite(ranges), ranges, [self.floor, self.ceiling])
        moves = np.array([_moves(self.schema, column, points[:, column.place]) for column in columns])
        known = ~self.schema.is_unknown(points)[:, [column.place for column in columns]]
        indicators = ((0, 0), (0, len(self.flagged)))
        low, high = np.pad(self._scale(ranges), indicators).astype(np.float32)
        may_fall, may_rise = (np.pad(allowed.T & known, indicators) for allowed in moves.swapaxes(0, 1))
        parts = (low, high, may_fall, may_rise)
        return Limits(*(torch.as_tensor(part, device=device).contiguous() for part in parts))


def _columns(schema: Schema) -> list[_Column]:
    columns = []
    for place, feature in enumerate(schema.features):
        one_hot = feature.encoding == "one_hot" or (feature.kind == "category" and not feature.encoding)
        if feature.model_input:
            levels = range(len(feature.values)) if one_hot else [None]
            columns += [_Column(place, feature, level) for level in levels]
    return columns


def _check_size(rows: int, columns: int) -> None:
    wide = f"The features fill {columns:,} columns, one for each level of a category"
    require(columns <= MAX_COLUMNS, "features", f"{wide}. The limit is {MAX_COLUMNS:,}.")
    large = f"{wide}, in {rows:,} training rows. The limit is {MAX_CELLS:,} cells: train on a sample."
    require(rows * columns <= MAX_CELLS, "file_id", large)


def _fit_level(values: Array) -> tuple[float, ...]:
    return 0, -1, 2, 0, float(values.min() < values.max())


def _fit_column(known: Array, values: Array, scaling: Scaling) -> tuple[float, ...]:
    """Return the fill, floor, ceiling, center and gain of a number.

    Special values do not affect the scale.

    The quartiles leave out the values equal to the median, so a count that is mostly 0 keeps its others.
    A column that never varies gets no gain, since nothing would train its weights.
    """
    known, present = known[~np.isnan(known)], values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        known = present
    if not len(known) or known.min() == known.max():
        return 0, -1, 1, 0, 0
    median = np.quantile(known, 0.5, method="lower")
    lower, upper = np.quantile(known[known != median], [0.25, 0.75])
    lower, upper = min(lower, median), max(upper, median)
    floor, ceiling = lower - FENCE * (upper - lower), upper + FENCE * (upper - lower)
    kept = known.clip(floor, ceiling)
    center, spread = (kept.min(), np.ptp(kept)) if scaling == "range" else (kept.mean(), kept.std())
    return median, floor, ceiling, center, 1 / spread


def _range(column: _Column) -> tuple[float, float]:
    if column.level is not None:
        return 0, 1
    numbers = column.feature.numbers if column.feature.encoding == "value" else None
    return (min(numbers), max(numbers)) if numbers else column.feature.bounds


def _moves(schema: Schema, column: _Column, positions: Array) -> tuple[Mask, Mask]:
    """Return whether the column may fall, and whether it may rise, in each row."""
    feature = column.feature
    can_move = _can_move(schema, feature)
    down, up = (can_move and feature.change in ("any", way) for way in ("decrease", "increase"))
    if column.level is not None:
        allowed = np.where(column.level > positions, up, down) & (
            column.level not in feature.special_positions
        )
        return np.full(len(positions), can_move), np.where(column.level == positions, can_move, allowed)
    if feature.encoding == "value" and feature.numbers and feature.numbers[0] > feature.numbers[-1]:
        down, up = up, down
    return np.full(len(positions), down), np.full(len(positions), up)


def _can_move(schema: Schema, feature: Feature) -> bool:
    sources = (
        [schema.features[schema.column(name)] for name in feature.derived.sources] if feature.derived else []
    )
    return feature.change != "none" and (not sources or any(_can_move(schema, source) for source in sources))
