"""Find the groups of 0/1 columns that stand for the levels of one category, as one-hot encoding leaves them.

No row has two 1s in such a group. Unrelated flags may never coincide either, by chance, so the less that the
columns' names say, the more rows it takes to make a group of them.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from core.arrays import Mask
from core.columns import Column
from core.drafting.names import BURDENS, CATEGORIES, FLAGS, mentions
from core.meanings.concepts import read

# Columns that are named as one category's levels are a group if they never coincide in so many rows,
ENOUGH_ROWS = 100
# or in fewer rows, where unrelated flags would do the same with a probability below this.
CHANCE_WITH_NAMES = 0.01
# Other columns are a group only below this probability.
CHANCE_WITHOUT_NAMES = 1e-6
# Where no more than this share of the rows has no 1, those rows lack a value, and no level was dropped.
MISSING_SHARE = 0.01

# Where a category's name may end and a level's begin: after punctuation, or at a capital or a number.
_BOUNDARY = re.compile(r"(?<=[\W_])(?=.)|(?<=[a-z])(?=[A-Z])|(?<=[^\W\d_])(?=\d)")


@dataclass(frozen=True)
class OneHotGroup:
    """The `columns` of one category, whose `name` is empty where they do not share one."""

    name: str
    columns: Sequence[str]
    has_dropped_level: bool

    @property
    def rule(self) -> dict[str, Any]:
        """The rule that keeps exactly one column at 1, or at most one where a level was dropped."""
        limits = {"max": 1} if self.has_dropped_level else {"min": 1, "max": 1}
        return {"kind": "linear", "terms": dict.fromkeys(self.columns, 1), **limits}


@dataclass(frozen=True, eq=False)
class _Block:
    """Columns that never coincide, by their `places` in the table.

    `ones` are the rows in which one of them is 1, and `gaps` those in which one has no value. `chance` is the
    probability that unrelated flags with as many 1s would never coincide.
    """

    places: tuple[int, ...]
    ones: Mask
    gaps: Mask
    chance: float = 1
    name: str = ""

    @property
    def empty_share(self) -> float:
        """The share of rows in which every column is 0."""
        return float((~self.ones & ~self.gaps).mean())

    def chance_with(self, other: "_Block") -> float:
        """The probability that the other's 1s, placed at random, would all miss these."""
        rows, own, others = len(self.ones), int(self.ones.sum()), int(other.ones.sum())
        return math.exp(_log_arrangements(rows - own, others) - _log_arrangements(rows, others))

    def joined(self, other: "_Block") -> "_Block":
        chance = self.chance * other.chance * self.chance_with(other)
        places = tuple(sorted(self.places + other.places))
        return _Block(places, self.ones | other.ones, self.gaps | other.gaps, chance)


def _log_arrangements(rows: int, chosen: int) -> float:
    return math.lgamma(rows + 1) - math.lgamma(rows - chosen + 1)


def find_groups(columns: Sequence[Column]) -> list[OneHotGroup]:
    """The one-hot groups among the columns, in the table's order.

    Columns whose names begin alike are joined first, longest beginning first. So `home_own_outright` and
    `home_own_mortgage` join each other and then `home_rent`, while `home_type_flat` stays with its own kind.
    """
    blocks = {
        place: _Block((place,), column.values == 1, ~np.isfinite(column.values))
        for place, column in enumerate(columns)
        if _is_flag(column)
    }
    sharing = defaultdict(list)
    for place in blocks:
        for prefix in _prefixes(columns[place].name):
            sharing[prefix].append(place)
    for prefix in sorted(sharing, key=len, reverse=True):
        parts = [block for block in dict.fromkeys(map(blocks.get, sharing[prefix])) if block]
        # A group that has a 1 in every row is complete.
        parts = [block for block in parts if block.empty_share or len(block.places) == 1]
        if len(parts) > 1:
            for block in _join(parts, prefix, [column.name for column in columns]):
                blocks |= dict.fromkeys(block.places, block)
    return [
        OneHotGroup(
            block.name, [columns[place].name for place in block.places], block.empty_share > MISSING_SHARE
        )
        for block in dict.fromkeys(blocks.values())
        if len(block.places) > 1
    ]


def _is_flag(column: Column) -> bool:
    known = column.values[np.isfinite(column.values)]
    return not column.levels and len(known) > 0 and bool(((known == 0) | (known == 1)).all())


def _prefixes(name: str) -> set[str]:
    """All that may be the category's name. Some encoders write no separator, as in `homerent`."""
    ends = [found.start() for found in _BOUNDARY.finditer(name)]
    return {name[:end] for end in (0, *range(3, min(ends, default=len(name))), *ends)}


def _join(parts: Sequence[_Block], prefix: str, names: Sequence[str]) -> Iterator[_Block]:
    """The larger blocks that can be made of `parts`, all of whose columns' names begin with `prefix`."""
    name = re.sub(r"^[\W_]+|[\W_]+$", "", prefix)
    ends_a_word = all(_BOUNDARY.match(names[part.places[0]], len(prefix)) for part in parts)
    may_be_flags = (mentions(name, FLAGS) or read(name).has(*BURDENS)) and not mentions(name, CATEGORIES)
    is_named = bool(name) and ends_a_word and not may_be_flags
    clusters = _clusters(parts)
    for cluster in clusters:
        whole = reduce(_Block.joined, cluster)
        if is_named and not whole.empty_share:
            is_group = len(clusters) == 1 or whole.chance < CHANCE_WITH_NAMES
        elif is_named and len(clusters) == 1:
            is_group = len(whole.ones) >= ENOUGH_ROWS or whole.chance < CHANCE_WITH_NAMES
        elif not whole.empty_share:
            whole = reduce(_Block.joined, [part for part in cluster if part.ones.any()])
            is_group = whole.chance < CHANCE_WITHOUT_NAMES
        else:
            whole = _beyond_chance(cluster, CHANCE_WITH_NAMES if is_named else CHANCE_WITHOUT_NAMES)
            is_group = bool(prefix) or _look_like_bare_levels(whole, names)
        if is_group and whole not in parts and whole.ones.any():
            yield _Block(whole.places, whole.ones, whole.gaps, whole.chance, name if is_named else "")


def _clusters(parts: Sequence[_Block]) -> list[list[_Block]]:
    """Put each part, the commonest first, with the first parts that it never coincides with."""
    clusters: list[tuple[list[_Block], Mask]] = []
    for part in sorted(parts, key=lambda part: -int(part.ones.sum())):
        rows = np.flatnonzero(part.ones)
        for members, taken in clusters:
            if not taken[rows].any():
                members.append(part)
                taken[rows] = True
                break
        else:
            clusters.append(([part], part.ones.copy()))
    return [members for members, _ in clusters]


def _beyond_chance(cluster: Sequence[_Block], limit: float) -> _Block:
    """The first part, joined with each of the others that is too common to miss it by chance."""
    return reduce(
        lambda whole, part: whole.joined(part) if whole.chance_with(part) < limit else whole, cluster
    )


def _look_like_bare_levels(block: _Block, names: Sequence[str]) -> bool:
    """Whether columns with nothing in common stand side by side, and none is named like a flag."""
    are_adjacent = block.places[-1] - block.places[0] == len(block.places) - 1
    return are_adjacent and not any(mentions(names[place], FLAGS) for place in block.places)
