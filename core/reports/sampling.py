"""Choose which declined applicants are searched, where there are too many to search them all."""

import numpy as np

from core.arrays import Array, Indices


def draw_sample(groups: Indices, size: int, seed: int) -> tuple[Indices, Array]:
    """Return the rows of a stratified sample, and their weights: how many applicants each one stands for.

    `groups` is `[applicants, columns]`. An applicant's chance is inverse to the size of their smallest group,
    so every group gets about the same least number of searches, and a smaller one is searched in full. The
    draw is systematic along a list sorted by group, which keeps each group near its expected count.
    """
    if len(groups) <= size:
        return np.arange(len(groups)), np.ones(len(groups))
    smallest = np.full(len(groups), len(groups))
    for column in groups.T:
        smallest = np.minimum(smallest, np.bincount(column)[column])
    chances, random = _chances(1 / smallest, size), np.random.default_rng(seed)
    order = np.lexsort([random.random(len(groups)), *groups.T, smallest])
    marks = random.random() + np.arange(size)
    rows = order[np.searchsorted(chances[order].cumsum()[:-1], marks, side="right")]
    return rows, 1 / chances[rows]


def _chances(priorities: Array, size: int) -> Array:
    """Return chances that add up to `size`, in proportion to the priorities but at most 1."""
    chances = np.zeros(len(priorities))
    while True:
        is_open = chances < 1
        chances[is_open] = priorities[is_open] * (size - (~is_open).sum()) / priorities[is_open].sum()
        if chances.max() <= 1:
            return chances
        chances = np.minimum(chances, 1)
