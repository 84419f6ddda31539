"""Draw the declined applicants on whom a promise is measured."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.arrays import Array, Indices, Mask
from core.errors import require
from core.features.feature import Row

if TYPE_CHECKING:
    from core.calibration.validation import Validation


class SampleGroup(NamedTuple):
    """The applicants with one `value` of a `column`. `members` are their numbers in the sample."""

    column: str
    value: str
    members: Sequence[int]


class Sample(NamedTuple):
    """Declined applicants. The last `added` rows only fill up small groups, and the others are uniform."""

    rows: list[Row]
    groups: list[SampleGroup]
    added: int


def draw_sample(
    validation: "Validation", points: Array, size: int, groups: Mapping[tuple[str, str], Mask] | None = None
) -> Sample:
    """Draw up to `size` declined applicants from a table's `[n, F]` points, and as many of each group.

    `groups` says, for each column and value, which of the points belong to that group.
    """
    order = np.random.default_rng(0).permutation(len(points))
    advisers, is_declined = np.zeros(len(points), dtype=int), np.zeros(len(points), dtype=bool)
    for adviser in range(validation.advisers):
        own = order[adviser :: validation.advisers]
        advisers[own], is_declined[own] = adviser, validation.declines(adviser, points[own])
    declined = order[is_declined[order]]
    require(len(declined), "file_id", "The model declines nobody in this file. Give one with declines.")

    def in_turns(rows: Indices, first: int) -> list[int]:
        """Order the rows so that, from place `first` on, each is advised by the model that declined it."""
        places = np.zeros(len(rows), dtype=int)
        for adviser in range(validation.advisers):
            is_own = advisers[rows] == adviser
            turn = (adviser - first) % validation.advisers
            places[is_own] = turn + validation.advisers * np.arange(is_own.sum())
        return rows[np.argsort(places)].tolist()

    chosen = in_turns(declined, 0)[:size]
    uniform, groups = len(chosen), groups or {}
    for is_member in groups.values():
        others = declined[is_member[declined] & ~np.isin(declined, chosen)]
        chosen += in_turns(others, len(chosen))[: max(size - is_member[chosen].sum(), 0)]
    members = [
        SampleGroup(*name, np.flatnonzero(is_member[chosen]).tolist()) for name, is_member in groups.items()
    ]
    return Sample(list(map(validation.schema.row, points[chosen])), members, len(chosen) - uniform)
