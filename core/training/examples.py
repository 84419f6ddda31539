"""The training data: past applicants and their outcomes."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from core.arrays import Array, Indices
from core.features.schema import Schema

Features = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, eq=False)
class Examples:
    """The usable rows of a table. A label of 1 is the favorable outcome.

    `features` are as in a registration body, and `notes` are for the user. `skipped` are the numbers of the
    file's rows that could not be used. `rules` were drafted with the features, and keep one-hot columns
    valid.
    """

    features: Features
    points: Array
    labels: Indices
    notes: Sequence[str] = ()
    skipped: Sequence[int] = ()
    rules: Sequence[Mapping[str, Any]] = ()

    @cached_property
    def schema(self) -> Schema:
        return Schema.from_json(self.features)

    def row_number(self, index: int) -> int:
        """Return the number of an example's row in the file, counted from 0."""
        return int(np.delete(np.arange(len(self.labels) + len(self.skipped)), self.skipped)[index])

    def to_bytes(self) -> bytes:
        """Serialize the examples, in a form that is far quicker to read again than the file was."""
        fields = {name: getattr(self, name) for name in ("features", "notes", "skipped", "rules")}
        text = json.dumps(fields).encode()
        buffer = io.BytesIO()
        np.savez_compressed(buffer, text=text, points=self.points, labels=self.labels, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return cls(points=arrays["points"], labels=arrays["labels"], **json.loads(arrays["text"].item()))
