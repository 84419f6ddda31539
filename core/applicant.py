"""Validate and score applicants' rows."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from core.arrays import Array
from core.errors import InputError, inside, require
from core.extremes import ALL_BLANK, is_blank
from core.features.feature import Row
from core.features.schema import Schema

if TYPE_CHECKING:
    from core.models.model import Model
    from core.risk.source import RiskSource

NO_SCORE = "The model gives no score for this row."


class Applicants(NamedTuple):
    """A batch of B valid applicants.

    A row has every feature in order, with numbers as they were sent and levels as the model declared them.
    `points` and `starts` are `[B, F]`, and `scores` are `[B]`.
    """

    rows: list[Row]
    points: Array
    scores: Array
    starts: Array | None


def scored_point(model: "Model", row: Row) -> tuple[Array, float]:
    point = model.schema.point(row)
    require(not is_blank(point), "", ALL_BLANK)
    score = float(model.predict(point[None])[0])
    require(not math.isnan(score), "", NO_SCORE)
    return point, score


def read_applicants(
    source: "RiskSource", rows: Sequence[Row], start: Row | None
) -> tuple[Applicants, dict[int, InputError]]:
    """Return the usable rows in their order, and the errors of the others by their index."""
    schema, errors, read, starts = source.model.schema, {}, {}, {}
    for index, row in enumerate(rows):
        try:
            read[index] = schema.read(row)
        except InputError as error:
            errors[index] = error.within("input")
    points = np.array([positions for positions, _ in read.values()], dtype=float).reshape(-1, len(schema))
    scores = source.score(points)
    blanks = is_blank(points).tolist()
    for (index, (_, whole)), score, blank in zip(read.items(), scores.tolist(), blanks, strict=True):
        try:
            require(not blank, "input", ALL_BLANK)
            require(not math.isnan(score), "input", NO_SCORE)
            if start is not None:
                starts[index] = _start(schema, whole, start)
        except InputError as error:
            errors[index] = error
    if errors:
        is_usable = [index not in errors for index in read]
        points, scores = points[is_usable], scores[is_usable]
    usable: list[Row] = [whole for index, (_, whole) in read.items() if index not in errors]
    return Applicants(usable, points, scores, np.array(list(starts.values())) if starts else None), errors


def _start(schema: Schema, row: Row, start: Row) -> Array:
    with inside("start"):
        return schema.point({**{f.name: row[f.name] for f in schema.features if not f.derived}, **start})
