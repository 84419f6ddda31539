"""Work out which classes a file has, and which of its output columns make the lender's score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from core.arrays import Array
from core.errors import require
from core.features.feature import level_key, yes_or_no
from core.models.onnx.graph import Output

Classes = Sequence[str | int]


class ScoredClasses(NamedTuple):
    """The classes whose probabilities make the score, and the field of the registration that names them."""

    labels: Sequence[str]
    field: str


def scored_classes(
    output: Output, favorable: str | None, unfavorable: str | None, several: Sequence[str] | None
) -> ScoredClasses:
    """Return the classes that a registration names, in exactly one of its three fields for them."""
    fields = {"favorable_class": favorable, "unfavorable_class": unfavorable, "favorable_classes": several}
    given = [name for name, value in fields.items() if value is not None]
    if output == "points":
        require(not given, "".join(given[:1]), "Points belong to no class. Leave this out.")
        return ScoredClasses([], "output")
    require(len(given) == 1, ["favorable_class", *given][-1], f"Give exactly one of {', '.join(fields)}.")
    require(several is None or several, "favorable_classes", "Name at least one class.")
    return ScoredClasses(several or [str(fields[given[0]])], given[0])


def approved_class(scored: ScoredClasses, classes: Classes) -> str:
    """Return the one class that is approved, or an empty text if there is no single one."""
    labels = scored.labels
    if scored.field == "unfavorable_class":
        named = {level_key(labels[0]), yes_or_no(labels[0])} if len(classes) == 2 else None
        labels = [str(label) for label in classes if named and level_key(label) not in named]
    return labels[0] if len(labels) == 1 else ""


def named_or_numbered(named: Classes, width: int) -> Classes:
    """Return the named classes if they fit an output of this width, and else the columns' numbers."""
    count = max(width, 2)
    return named if len(named) == count else range(count)


def column_order(named: Classes, table: Array, labels: NDArray[Any] | None) -> Classes:
    """Return the class of each column, as the predicted labels show it.

    A single column is the second of two.

    Where the labels leave that open, the order is the one in which the file names its classes.
    """
    classes = named_or_numbered(named, table.shape[1])
    if labels is None:
        return classes
    is_finite = np.isfinite(table).all(1)
    table, labels = table[is_finite], labels[is_finite]
    seen = np.unique(labels).tolist()
    if len(seen) != len(classes) or (
        classes is named and {*map(level_key, seen)} != {*map(level_key, named)}
    ):
        return classes
    if len(seen) == 2:
        rising = table[:, -1] - table[:, 0] if table.shape[1] == 2 else table[:, 0]
        return sorted(seen, key=lambda label: np.median(rising[labels == label]))
    columns = [np.bincount(table[labels == label].argmax(1)).argmax() for label in seen]
    return [seen[index] for index in np.argsort(columns)] if len(set(columns)) == len(seen) else classes


def class_columns(scored: ScoredClasses, classes: Classes) -> list[int]:
    """Return the output columns of the scored classes, or raise an error that lists the file's classes."""
    keys, columns = [level_key(label) for label in classes], set()
    for label in scored.labels:
        wanted = level_key(label)
        if wanted not in keys:
            # Exporters write the classes False and True as 0 and 1.
            wanted = {"false": 0, "true": 1}.get(str(label).lower(), wanted)
        require(wanted in keys, scored.field, f"The model's classes are: {', '.join(map(str, classes))}.")
        columns.add(keys.index(wanted))
    require(len(columns) < len(classes), scored.field, "With every class, each score is 1. Leave one out.")
    return sorted(columns)
