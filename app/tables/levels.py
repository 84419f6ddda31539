"""Turn the cells of a column of text into the levels of a category."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from core.arrays import Array
from core.columns import MISSING, Column, fold
from core.features.feature import level_key


def cell_codes(cells: Sequence[str], codes: dict[str, int]) -> Array:
    """Return the code of each cell. A text that is not yet in `codes` is added with the next number."""
    return np.array([codes.setdefault(cell.strip(), len(codes)) for cell in cells], dtype=float)


def text_column(name: str, codes: NDArray[np.int64], cells: Sequence[str], notes: list[str]) -> Column:
    """Return a column with sorted levels, each in its commonest spelling. The word None counts as a level."""
    counts = np.bincount(codes, minlength=len(cells)).tolist()
    keys = [level_key(fold(cell)) for cell in cells]
    spellings: defaultdict[str | float, Counter[str]] = defaultdict(Counter)
    for key, cell, count in zip(keys, cells, counts, strict=True):
        if count and (key not in MISSING or key == "none"):
            spellings[key][normalize("NFC", cell)] += count
    if any(len(found) > 1 for found in spellings.values()):
        notes.append(f"{name}: spellings that differ only in letter case or spacing are taken as one level.")
    levels = {key: max(sorted(found), key=found.__getitem__) for key, found in spellings.items()}
    order = {key: index for index, key in enumerate(sorted(levels, key=levels.__getitem__))}
    values = np.array([order.get(key, np.nan) for key in keys], dtype=float)[codes]
    return Column(name, values, sorted(levels.values()))
