"""A second point that the model has to approve where the request has a `tolerance`."""

from collections.abc import Sequence

import numpy as np

from core.arrays import Array
from core.models.onnx.cuts import along
from core.models.trees.flat_trees import FlatTrees
from core.problem.problem import Problem
from core.problem.tolerance import tolerated
from core.solvers.exact.choice import Choice


def worst_positions(one: Problem, choices: Sequence[Choice], trees: FlatTrees, base: Array) -> list[Array]:
    """For each feature's pieces, the tolerated position with the lowest total, the rest being at `base`.

    It is counted from the piece's near end, since the tolerance of any other value in the piece reaches
    further. On a scorecard the features do not interact, so these positions are the worst from anywhere.
    A feature that ages, or that another is derived from, stays where it is.
    """
    schema, positions = one.schema, [choice.pieces.near for choice in choices]
    is_free = schema.is_own_number & (one.origin[0] == one.baseline[0])
    is_free[schema.underlying(np.flatnonzero(schema.is_derived).tolist())] = False
    for column in np.flatnonzero(is_free).tolist():
        near = positions[column]
        far = tolerated(one, along(one.origin[0], column, near))[:, column]
        tried = np.concatenate([near, far, trees.bins.thresholds(column)])
        tried = np.unique(np.ceil(tried) if schema.is_integer[column] else tried)
        totals = trees.totals(along(base, column, tried))
        is_between = (np.minimum(near, far)[:, None] <= tried) & (tried <= np.maximum(near, far)[:, None])
        worst = tried[np.where(is_between, totals, np.inf).argmin(1)]
        positions[column] = np.where(is_between.any(1), worst, near)
    return positions
