"""The result of a conversion."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# The column that is added to the reference table, with the real model's scores.
SCORE_COLUMN = "original_model_score"


@dataclass(frozen=True)
class Converted:
    """`file` is what the service gets. `predict` is the real model, or None where nothing is to be compared.

    `predict` takes a data frame with the columns `names`, or a matrix if there are no names. It gives a
    column of probabilities for each of the `classes`. `levels` has what its encoders know of each column.
    """

    file: Path
    predict: Callable[[Any], Any] | None = None
    classes: Sequence[str] = ()
    names: Sequence[str] = ()
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)
