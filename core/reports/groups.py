"""Divide applicants into groups by a column, with no group so small that it could identify one person."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core.answers import Notice
from core.arrays import Array, Indices
from core.columns import Column, is_placeholder
from core.errors import require
from core.features.feature import Feature

# No group has fewer applicants than this, and no figure rests on fewer.
FEWEST = 10
# With fewer behind a figure than this, even a large gap would often go unnoticed.
ENOUGH = 30
MAX_GROUPS = 30
# A column with more than FEW_NUMBERS different numbers is cut into bands, of which there are at most BANDS.
FEW_NUMBERS, BANDS = 10, 5
MAX_LABEL = 100
MISSING, OTHER = "(missing)", "(other)"


class Grouping(NamedTuple):
    """The groups of one column. `members` has each applicant's index into `values`."""

    column: str
    values: list[str]
    members: Indices
    notices: list[Notice]


def group_feature(feature: Feature, positions: Array) -> Grouping:
    """Group applicants by one of the model's features.

    Each special value, such as −9, is a group of its own.
    """
    column = Column(feature.name, positions, list(map(str, feature.values)))
    return group_column(column, feature.special_positions)


def group_column(column: Column, special: Collection[float] = ()) -> Grouping:
    """Group applicants by a column.

    Each level, or each of a few numbers, is a group. Many numbers are banded.
    """
    placeholders = [index for index, level in enumerate(column.levels) if is_placeholder(level)]
    is_unreadable = np.isinf(column.values) | np.isin(column.values, placeholders)
    is_known = ~is_unreadable & ~np.isnan(column.values)
    require(is_known.any(), "", f"The column '{column.name}' is empty.")
    known = column.values[is_known]
    labels, indices = (column.levels, known) if column.levels else _number_groups(known, special)
    members = np.full(len(is_known), len(labels))
    members[is_known] = indices
    notices = []
    if is_unreadable.any():
        message = f"{column.name}: cells that cannot be read count as missing ({is_unreadable.sum():,})."
        notices.append(Notice("unreadable_group", message))
    return _pooled(Grouping(column.name, [*map(_shortened, labels), MISSING], members, notices))


def _pooled(raw: Grouping) -> Grouping:
    """Pool the rare values as the group OTHER. A pool that is itself too small joins the largest group.

    Leaving those few out would not hide them, since they would be the total less the groups.
    """
    counts = np.bincount(raw.members, minlength=len(raw.values))
    is_named = counts >= FEWEST
    is_named[np.argsort(-counts[:-1], kind="stable")[MAX_GROUPS:]] = False
    require(
        2 * counts[:-1][is_named[:-1]].sum() >= counts[:-1].sum(),
        "",
        f"Most values of '{raw.column}' are too rare to be groups, as ids are. A column may have "
        f"{MAX_GROUPS} groups, each of at least {FEWEST} applicants. Give a coarser one.",
    )
    values = [value for value, named in zip(raw.values, is_named, strict=True) if named]
    places, pooled, notices = is_named.cumsum() - 1, counts[~is_named].sum(), list(raw.notices)
    if pooled >= FEWEST:
        places[~is_named] = len(values)
        values.append(OTHER)
    elif pooled:
        places[~is_named] = largest = counts[is_named].argmax()
        message = (
            f"{raw.column}: fewer than {FEWEST} applicants have a rare or missing value. So that nobody is "
            f"singled out, they are counted with the largest group, {values[largest]}."
        )
        notices.append(Notice("rare_values_merged", message))
    return Grouping(raw.column, values, places[raw.members], notices)


def _number_groups(numbers: Array, special: Collection[float]) -> tuple[Sequence[str], Indices]:
    is_special = np.isin(numbers, list(special))
    ordinary = numbers[~is_special]
    edges = _edges(ordinary) if len(np.unique(ordinary)) > FEW_NUMBERS else None
    if edges is None:
        distinct, indices = np.unique(numbers, return_inverse=True)
        return list(map(_number, distinct)), indices
    bands = _band_labels(edges, are_whole=not (ordinary % 1).any())
    codes, places = np.unique(numbers[is_special], return_inverse=True)
    indices = np.searchsorted(edges, numbers, side="right")
    indices[is_special] = len(bands) + places
    return [*bands, *map(_number, codes)], indices


def _edges(numbers: Array) -> list[float]:
    """Return round numbers that cut the values into bands of about equal size.

    Each is the start of a band.
    """
    lower, upper = np.quantile(np.unique(numbers), [0.25, 0.75])
    digits = 1 - math.floor(math.log10(upper - lower))
    if not (numbers % 1).any():
        digits = min(digits, 0)
    candidates, ordered = np.unique(numbers.round(digits)), np.sort(numbers)
    below = np.searchsorted(ordered, candidates)
    edges, taken = [], 0
    for left in range(BANDS, 1, -1):
        fits = (below >= taken + FEWEST) & (below <= len(numbers) - FEWEST)
        if fits.any():
            best = np.where(fits, np.abs(below - taken - (len(numbers) - taken) / left), np.inf).argmin()
            edges.append(float(candidates[best]))
            taken = below[best]
    return edges


def _band_labels(edges: Sequence[float], are_whole: bool) -> list[str]:
    """Return a label for each band.

    The outer bands are open-ended, since the lowest and the highest value would each reveal one applicant's.
    """

    def between(low: float, high: float) -> str:
        if not are_whole:
            return f"{_number(low)} to under {_number(high)}"
        return _number(low) if high == low + 1 else f"{_number(low)} to {_number(high - 1)}"

    if not edges:
        return ["any number"]
    inner = [between(low, high) for low, high in pairwise(edges)]
    return [f"under {_number(edges[0])}", *inner, f"{_number(edges[-1])} and over"]


def _number(number: float) -> str:
    """Write a number for a label. One of four digits gets no separator, since it may be a year."""
    return f"{number + 0.0:{',' if abs(number) >= 10_000 else ''}.12g}"


def _shortened(label: str) -> str:
    return label if len(label) <= MAX_LABEL else f"{label[: MAX_LABEL - 1]}…"
