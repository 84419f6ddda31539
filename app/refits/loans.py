"""A refit job's table of past loans: read once from the file, and then kept in a form that loads quickly."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Self

import numpy as np

from app.tables.dates import read_days
from app.tables.examples import refuse_label
from app.tables.groups import read_members
from app.tables.records import Records
from app.tables.sheet import Sheet
from app.tables.survey import Survey
from app.tables.table import read_columns
from core.arrays import Array, Mask
from core.columns import find_name, fold
from core.errors import inside
from core.features.schema import Schema
from core.refits.loans import MAX_CELLS, MAX_ROWS, most_rows
from core.training.labels import outcome_feature
from model_store.formats import RefitRecipe


@dataclass(frozen=True)
class LoanTable:
    """Loans as `[n, F]` points, with their outcomes, their days if the table has dates, and their groups."""

    points: Array
    is_favorable: Mask
    days: Array
    groups: dict[tuple[str, str], Mask]

    def to_bytes(self) -> bytes:
        names, members = json.dumps(list(self.groups)), np.array(list(self.groups.values()), dtype=bool)
        arrays = {"points": self.points, "labels": self.is_favorable, "days": self.days, "members": members}
        np.savez_compressed(buffer := io.BytesIO(), names=names, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            names = map(tuple, json.loads(str(arrays.get("names", "[]"))))
            groups = dict(zip(names, arrays.get("members", ()), strict=True))
            return cls(arrays["points"], arrays["labels"] == 1, arrays.get("days", np.empty(0)), groups)


def read_loans(
    stream: IO[bytes], schema: Schema, recipe: RefitRecipe, groups: Sequence[str]
) -> tuple[LoanTable, list[str]]:
    """Return a file's loans, or a sample of a large file, and notes on what was passed over."""
    with inside("file_id"):
        survey = Survey(Sheet(stream, [*schema.names, recipe.label]))
    names = list(survey.names().values())
    wanted = {fold(name) for name in (recipe.label, recipe.date_column) if name}
    with inside("file_id"):
        table = read_columns(survey, [name for name in names if fold(name) in wanted])
    find_name(recipe.label, names, "label")
    outcome = outcome_feature(table, recipe.label, recipe.favorable_value, "favorable_value")
    refuse_label(schema.features, outcome)
    with inside("file_id"):
        records = Records(survey, Schema([*schema.features, outcome]))
        rows, numbers, notices = records.sample(
            max(min(MAX_ROWS, MAX_CELLS // len(schema)), most_rows(schema))
        )
    points, days, notes = rows[:, :-1].copy(), np.empty(0), [each.message for each in notices]
    if recipe.date_column:
        column = table.column(records.extra_name(recipe.date_column, "date_column"), "date_column")
        # The table has skipped the faulty rows.
        places = numbers - np.searchsorted(survey.faulty, numbers)
        days = read_days(replace(column, values=column.values[places]), "date_column")
        if undated := np.isnan(days).sum():
            notes.append(f"The backtest leaves out {undated:,} loans that have no date.")
    if len(records) > most_rows(schema):
        notes.append(
            f"The refits are fitted on a sample of {most_rows(schema):,} of the {len(records):,} loans."
        )
    members = read_members(records, schema, groups, points, np.array(numbers))
    return LoanTable(points, rows[:, -1] == 1, days, members), notes
