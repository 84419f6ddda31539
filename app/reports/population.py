"""Read a report's file: who is declined, who is in which group, and the rows of the sample."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from app.tables.groups import fields_by_column, read_groupings
from app.tables.records import Records
from core.answers import Notice
from core.arrays import Indices, Mask
from core.errors import require
from core.features.feature import Row
from core.features.schema import Schema
from core.reports.groups import Grouping

if TYPE_CHECKING:
    from core import Model


class Population(NamedTuple):
    """The usable rows of a file, by their `numbers` in it. Only their groups are kept in memory."""

    numbers: Indices
    is_declined: Mask
    groupings: list[Grouping]
    notices: list[Notice]


def read_population(records: Records, model: "Model", tier: str | None, groups: Sequence[str]) -> Population:
    schema, decision = model.schema, model.decision.at_tier(tier)
    fields = fields_by_column(groups, records, schema)
    features = [name for name in fields if name in schema.columns]
    from core.explanation.directions import direction_warnings

    parts, notices = [], []
    for part in records.parts():
        scores, places = model.predict(part.points), [schema.column(name) for name in features]
        is_declined = ~decision.approves(scores, part.points)
        parts.append(np.column_stack([part.numbers, np.isnan(scores), is_declined, part.points[:, places]]))
        notices += part.notices + (direction_warnings(model, part.points) if len(parts) == 1 else [])
    table = np.concatenate(parts)
    if unscored := int(table[:, 1].sum()):
        message = f"Left out {unscored:,} of {len(records):,} rows, for which the model gives no score."
        require(unscored < len(table), "file_id", message)
        notices.append(Notice("rows_left_out", message))
    numbers, _, declined, *positions = table[table[:, 1] == 0].T
    numbers = numbers.astype(int)
    groupings = read_groupings(records, schema, fields, numbers, dict(zip(features, positions, strict=True)))
    notices += [notice for grouping in groupings for notice in grouping.notices]
    return Population(numbers, declined > 0, groupings, notices)


def rows_numbered(records: Records, schema: Schema, numbers: Collection[int]) -> dict[int, Row]:
    wanted = set(numbers)
    return {
        number: schema.row(point)
        for part in records.parts()
        for number, point in zip(part.numbers, part.points, strict=True)
        if number in wanted
    }
