"""Which features with levels are worth branching on."""

import numpy as np

from core.features import Array, Mask
from core.models.design import Design
from core.problem import Problem

# Features kept for the most gain per cost, and for the most gain.
BEST_BUYS, LARGEST_GAINS = 3, 2


def shortlist(problem: Problem, design: Design, point: Array, gradient: Array) -> Mask:
    """The features that may move next: numbers, those in rules or changed, and the best of the others."""
    schema, columns = problem.schema, design.columns
    kept = ~schema.has_levels | problem.changed(point[None])[0]
    for rule in schema.rules:
        kept[rule.columns] = True
    slopes, own = gradient[len(schema) :], design.positions == point[columns]
    present = np.bincount(columns[own], slopes[own], len(schema))
    is_open = ~kept[columns] & problem.movable[0, columns]
    is_open &= (design.positions >= problem.low[0, columns]) & (design.positions <= problem.high[0, columns])
    gains = np.where(is_open, slopes - present[columns], 0)
    distances = np.where(schema.is_category[columns], 1, np.abs(design.positions - point[columns]))
    for merits, count in (
        (gains / np.fmax(distances * problem.effort[columns], 1e-30), BEST_BUYS),
        (gains, LARGEST_GAINS),
    ):
        best = np.zeros(len(schema))
        np.maximum.at(best, columns, merits)
        leaders = np.argsort(-best)[:count]
        kept[leaders[best[leaders] > 0]] = True
    return kept
