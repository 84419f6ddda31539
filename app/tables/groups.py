"""Divide a file's applicants into groups, by features or by other columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from app.tables.records import Records
from core.arrays import Array, Indices, Mask
from core.columns import find_name
from core.errors import inside
from core.features.schema import Schema
from core.reports.groups import Grouping, group_column, group_feature


def fields_by_column(groups: Sequence[str], records: Records, schema: Schema) -> dict[str, str]:
    """Return each column that `groups` names, once, with the field of the request that named it."""
    names = [*schema.names, *records.extra_names]
    return {find_name(name, names, f"groups.{index}"): f"groups.{index}" for index, name in enumerate(groups)}


def read_groupings(
    records: Records,
    schema: Schema,
    fields: Mapping[str, str],
    numbers: Indices,
    positions: Mapping[str, Array],
) -> list[Grouping]:
    """Group the file's rows with these `numbers`. `positions` has their values of the features."""
    groupings = []
    for name, field in fields.items():
        with inside(field):
            if name in positions:
                groupings.append(group_feature(schema.features[schema.column(name)], positions[name]))
            else:
                column = records.extra_column(name)
                groupings.append(group_column(replace(column, values=column.values[numbers])))
    return groupings


def read_members(
    records: Records, schema: Schema, groups: Sequence[str], points: Array, numbers: Indices
) -> dict[tuple[str, str], Mask]:
    """Return, for each column and value, which of a sample's points belong to that group."""
    fields, positions = (
        fields_by_column(groups, records, schema),
        dict(zip(schema.names, points.T, strict=False)),
    )
    return {
        (grouping.column, value): grouping.members == index
        for grouping in read_groupings(records, schema, fields, numbers, positions)
        for index, value in enumerate(grouping.values)
    }
