"""The outcomes that a model learns, and the rows that are held out to judge it."""

import numpy as np

from core.arrays import Indices
from core.columns import Column, Table, fold
from core.errors import InputError, require
from core.features.feature import Feature, Level, level_key

# An error lists the label's classes only up to this many. More suggest a wrong column, which holds
# applicants' values.
MAX_LISTED_CLASSES = 8


def outcome_feature(table: Table, label: str, favorable: Level, field: str = "favorable_class") -> Feature:
    """Return the label column as a category whose second level is `favorable`.

    `field` names that in an error.
    """
    column = table.column(label, "label")
    if len(lines := table.lines[np.isnan(column.values)]):
        where = f"{len(lines):,} of {len(table.lines):,} rows, first on line {lines[0]}"
        raise InputError("label", f"'{column.name}' is missing in {where}. Fill those in or remove them.")
    classes = _classes(column)
    require(
        len(classes) > 1, "label", f"'{column.name}' has one class. Training needs rows of both outcomes."
    )
    listed = f" ({', '.join(map(repr, classes))})" if len(classes) <= MAX_LISTED_CLASSES else ""
    many = f"'{column.name}' has {len(classes):,} classes{listed}, and needs two."
    require(len(classes) == 2, "label", f"{many} Merge them, or name another column.")
    is_favorable = [_key(level) == _key(favorable) for level in classes]
    allowed = f"Not a class of '{column.name}', whose classes are '{classes[0]}' and '{classes[1]}'."
    require(any(is_favorable), field, allowed)
    return Feature(column.name, "category", values=classes if is_favorable[1] else classes[::-1])


def _classes(column: Column) -> list[Level]:
    numbers = np.unique(column.values[np.isfinite(column.values)]).tolist()
    return [*column.levels] or [int(number) if number.is_integer() else number for number in numbers]


def _key(level: Level) -> str | float:
    """Return the key by which classes are compared.

    `0`, `0.0` and `"0"` share one, as do `"Paid"` and `"paid"`.
    """
    return level_key(fold(level) if isinstance(level, str) else level)


def hold_out(labels: Indices, share: float, seed: int) -> tuple[Indices, Indices]:
    """Return the rows to train on and those to test on.

    `share` of each class is held out, but never all or none.
    """
    counts = np.bincount(labels, minlength=2)
    too_few = "Each class needs at least two usable rows: one to learn from and one to test on."
    require(counts.min() >= 2, "label", too_few)
    random = np.random.default_rng(seed)
    held = np.zeros(len(labels), dtype=bool)
    for label, count in enumerate(counts):
        size = min(max(round(share * count), 1), count - 1)
        held[random.choice(np.flatnonzero(labels == label), size, replace=False)] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
