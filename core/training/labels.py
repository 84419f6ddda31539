"""The outcomes that a model learns, and the rows that are held out to judge it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from core.errors import require
from core.features import Level, Value, level_key

Indices = NDArray[np.int64]


def favorable_labels(outcomes: Sequence[Value], favorable: Level) -> Indices:
    """1 where the outcome is the favorable one, else 0. `0`, `0.0` and `"0"` are the same outcome."""
    keys = [_key(outcome) for outcome in outcomes]
    if empty := keys.count(None):
        where = f"{empty:,} of {len(keys):,} rows, first in row {keys.index(None) + 1} after the header"
        require(False, "label", f"The label is missing in {where}. Fill those in or remove them.")
    classes = set(keys)
    require(classes, "label", "There are no rows to learn from.")
    require(len(classes) > 1, "label", "The label has one class. Training needs rows of both outcomes.")
    many = (
        f"The label has {len(classes):,} classes. It needs exactly two: merge them, or name another column."
    )
    require(len(classes) == 2, "label", many)
    names = " and ".join(sorted(f"'{key:g}'" if isinstance(key, float) else f"'{key}'" for key in classes))
    wanted = _key(favorable)
    require(wanted in classes, "favorable_class", f"Not a class of the label, whose classes are {names}.")
    return np.array([key == wanted for key in keys], dtype=np.int64)


def _key(outcome: Value) -> str | float | None:
    if isinstance(outcome, str):
        return level_key(outcome.strip()) if outcome.strip() else None
    return None if outcome is None or outcome != outcome else level_key(outcome)


def hold_out(labels: Indices, share: float, seed: int) -> tuple[Indices, Indices]:
    """The rows to train on and those to test on. Each class gives `share` of its rows, and some to both."""
    counts = np.bincount(labels)
    require(
        counts.min() >= 2,
        "label",
        "Each class needs at least two rows: one to learn from and one to test on.",
    )
    random = np.random.default_rng(seed)
    held = np.zeros(len(labels), dtype=bool)
    for label, count in enumerate(counts):
        size = min(max(round(share * count), 1), count - 1)
        held[random.choice(np.flatnonzero(labels == label), size, replace=False)] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
