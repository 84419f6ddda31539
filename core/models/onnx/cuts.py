"""Find the trees' thresholds in the features' own units, through whatever stands in front of the trees.

No scaler, imputer or encoder is inverted. The graph in front is run along each feature, and every interval
whose ends fall in different bins is halved until it has no number inside.
"""

from typing import Protocol

import numpy as np

from core.arrays import Array, Indices, Mask, differs
from core.features.schema import Schema
from core.models.onnx.session import Session

MAX_HALVINGS = 64
# The most intervals that are followed at once. Without a limit, a graph that scrambles a feature would double
# them at each halving.
MAX_CUTS = 50_000
# A range this narrow is tried at every whole number, since an encoder may single out any of them.
MAX_WHOLE_NUMBERS = 200
FAR = 1000.0 ** np.arange(6)


class Thresholded(Protocol):
    """An operator that tells values apart by thresholds: an `Ensemble` or a `ComparisonOperator`."""

    front: Session

    def columns(self, points: Array) -> Array: ...
    def bins(self, values: Array, columns: Indices | None = None) -> Indices: ...
    def thresholds(self, columns: Indices) -> Array: ...


def sweep(schema: Schema, column: int) -> Array:
    """Return positions across a feature's range, dense near its low end and near 0, where skewed data lies.

    Some lie far outside the range, as an applicant's own value, a special value or a noisy one may.
    """
    low, high = schema.low[column], schema.high[column]
    if schema.has_levels[column]:
        return np.arange(high + 1)
    if schema.is_derived[column]:
        return np.sinh(np.linspace(-45, 45, 181)) * 1e-6
    fine = np.geomspace(1e-7, 1, 64) * (high - low)
    whole = np.arange(np.ceil(low), high + 1) if high - low <= MAX_WHOLE_NUMBERS else np.empty(0)
    within = np.concatenate([np.linspace(low, high, 65), low + fine, fine, whole]).clip(low, high)
    return np.unique(np.concatenate([within, FAR, -FAR, schema.specials.get(column, [])]))


def along(base: Array, column: int, positions: Array) -> Array:
    """Return copies of a point with one feature, derived or not, set to each of the positions."""
    points = np.tile(base, (len(positions), 1))
    points[:, column] = positions
    return points


def influence(operator: Thresholded, schema: Schema, base: Array) -> Mask:
    """Return an `[F, C]` mask that says which of the operator's C columns depend on each feature."""
    follows = []
    for column in range(len(schema)):
        positions = np.append(sweep(schema, column), [np.nan] * schema.features[column].nullable)
        values = operator.columns(along(base, column, positions))
        # A level that the graph cannot run gives a row of NaN.
        values = values[(values == values).any(1)]
        follows.append(differs(values, values[:1]).any(0))
    return np.array(follows)


def find_cuts(operator: Thresholded, schema: Schema, base: Array, column: int, own: Indices) -> Array:
    """Return the thresholds that the operator's columns `own` put on one feature, as `[n, 2]` cuts.

    A *cut* is a pair of the last position before a threshold and the first position after it.
    """
    fed = next(bound for bound in operator.front.inputs if any(part.column == column for part in bound.parts))
    precision = fed.dtype.type if fed.dtype.kind == "f" else np.int64

    def bins(positions: Array) -> Indices:
        return operator.bins(operator.columns(along(base, column, positions))[:, own], own)

    coarse, guesses = sweep(schema, column), operator.thresholds(own)
    if fed.dtype.kind in "iu":
        coarse = coarse.clip(np.iinfo(fed.dtype).min, np.iinfo(fed.dtype).max)
    # If the feature reaches the trees unchanged, these guesses are its thresholds, and no halving is needed.
    guesses = guesses[(guesses >= coarse[0]) & (guesses <= coarse[-1])].astype(precision)
    gaps = np.spacing(guesses) if fed.dtype.kind == "f" else 1
    tried = np.concatenate([coarse.astype(precision), guesses, guesses - gaps, guesses + gaps])
    positions = np.unique(tried).astype(float)
    found = bins(positions)
    for _ in range(MAX_HALVINGS):
        at = np.flatnonzero((found[:-1] != found[1:]).any(1))
        cuts = np.stack([positions[at], positions[at + 1]], axis=1)
        middles = cuts.mean(1).astype(precision).astype(float)
        is_open = (cuts[:, 0] < middles) & (middles < cuts[:, 1])
        if not is_open.any() or len(cuts) > MAX_CUTS:
            break
        positions = np.concatenate([cuts.ravel(), middles[is_open]])
        found = np.concatenate([found[np.stack([at, at + 1], axis=1).ravel()], bins(middles[is_open])])
        positions, order = np.unique(positions, return_index=True)
        found = found[order]
    if precision in (np.float32, np.float16):
        # A position is rounded on its way into the graph, so the threshold lies halfway between the two
        # sides.
        halfway = cuts[~is_open].mean(1, keepdims=True)
        rounds_up = halfway.astype(precision) > halfway
        ends = np.nextafter(halfway, [-np.inf, np.inf])
        cuts[~is_open] = np.where(rounds_up == [True, False], ends, halfway)
    return cuts
