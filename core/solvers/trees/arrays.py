"""One applicant's problem in the form that the compiled search takes."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices
from core.compiling import Records

# The fields of a feature that `Constraints` has for each applicant, under the same names.
APPLICANT_FIELDS = ("baseline", "origin", "low", "below", "above", "high", "floor", "ceiling")
FEATURE = np.dtype(
    [
        *((name, "f8") for name in APPLICANT_FIELDS),
        # The grid's positions are the multiples of `grid / per`. The model's own range is from `least` to
        # `most`.
        *((name, "f8") for name in ("grid", "per", "unit_cost", "least", "most")),
        # How far a protected feature ages. A plan must hold after that aging, and also without it.
        ("aging", "f8"),
        # Slices of `Space.barred`, and of `Space.breakpoints`.
        *((name, "i8") for name in ("barred_start", "barred_stop", "breakpoints_start", "breakpoints_stop")),
        *((name, "?") for name in ("is_category", "has_levels", "is_integer", "has_step", "is_derived")),
        # Whether a derived feature is computed from this one, and whether a rule or a derived feature's range
        # can restrict it.
        *((name, "?") for name in ("is_source", "is_linked")),
        # These say what noise does to the feature. See `Neighborhood.around`.
        *((name, "?") for name in ("is_whole", "is_clipped", "is_unknown")),
    ],
    align=True,
)


class Space(NamedTuple):
    """Where the applicant may move, and at what cost."""

    features: Records
    barred: Array
    # An `[n, 2]` array with each feature's thresholds in order. A row has the nearest safe position below a
    # threshold, and the nearest above it.
    breakpoints: Array
    # `power` and `is_maximum` are those of the `Norm`.
    power: int
    is_maximum: bool
    max_changes: int


class Target(NamedTuple):
    """What a point has to reach. The risk is over each model at each of the noise's `offsets`, if any."""

    # The live model's total has to be at least this, all over the box that `tolerance` spans.
    total: float
    tolerance: float
    cutoff_logit: float
    theta: float
    tau: float
    offsets: Array
    # A few offsets that are evenly spread over each feature's noise: a Latin hypercube.
    quantiles: Array
    # The weight of each model at one offset.
    weights: Array


class Moves(NamedTuple):
    """The positions worth trying. Feature `f` has those from `starts[f]` to before `starts[f + 1]`.

    The first is the applicant's own. Those below it follow, and then those above it, each nearest first.
    """

    starts: Indices
    positions: Array
    # Each move's effort, to the norm's power.
    efforts: Array
    # Each move's gain over the center of the search.
    gains: Array
