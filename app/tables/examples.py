"""Read past applicants and their outcomes from a table, to train on."""

from collections.abc import Collection, Mapping, Sequence
from typing import IO, Any

import numpy as np

from app.tables.records import Records
from app.tables.table import read_table
from core.arrays import Array
from core.columns import Table, fold
from core.drafting import Draft, draft_features
from core.drafting.selection import MIN_ID_ROWS
from core.errors import InputError, inside, require
from core.features.feature import Feature, Level
from core.features.schema import Schema
from core.training.examples import Examples, Features
from core.training.labels import outcome_feature

_IDS = "'{}' is a column of ids and not a category: hardly any of its values repeats, so it predicts nothing."
_DRAFTED_IDS = f"{_IDS} Leave it out, or give the features."


def read_examples(
    stream: IO[bytes],
    label: str,
    favorable: Level,
    features: Features | None = None,
    leave_out: Collection[str] = (),
) -> Examples:
    """Read examples. Absent `features` are drafted from all columns but the label and `leave_out`."""
    with inside("file_id"):
        table = read_table(stream)
    outcome = outcome_feature(table, label, favorable)
    notes: list[str] = []
    rules: Sequence[Mapping[str, Any]] = ()
    is_drafted = features is None
    if features is None:
        draft = _draft(table, [outcome.name, *leave_out])
        features, rules = draft.features, draft.rules
        # The rows that the table passed over are among those that the sample counts.
        notes = [note for note in draft.notes if note not in table.notes or "cannot be used" not in note]
    else:
        require(not leave_out, "leave_out", "It is for drafting. With features, other columns are ignored.")
    columns = Schema.from_json(features).features
    refuse_label(columns, outcome)
    with inside("file_id"):
        records = Records(stream, Schema([*columns, outcome]))
        rows, used, notices = records.sample()
    _refuse_ids(columns, rows, is_drafted)
    skipped = np.delete(np.arange(len(records)), used).tolist()
    notes = [*(notice.message for notice in notices), *notes]
    return Examples(features, rows[:, :-1].copy(), rows[:, -1].astype(np.int64), notes, skipped, rules)


def _draft(table: Table, leave_out: Collection[str]) -> Draft:
    draft = draft_features(table, leave_out)
    with inside("file_id"):
        table.refuse_doubts(feature["name"] for feature in draft.features)
    for name in draft.ids:
        is_text = table.column(name, "file_id").levels
        require(not is_text, "leave_out", _DRAFTED_IDS.format(name))
    return draft


def _refuse_ids(features: Sequence[Feature], points: Array, is_drafted: bool) -> None:
    for column, feature in enumerate(features):
        is_input = feature.kind == "category" and feature.model_input
        if is_input and len(np.unique(points[:, column])) >= max(MIN_ID_ROWS, len(points) / 2):
            require(not is_drafted, "leave_out", _DRAFTED_IDS.format(feature.name))
            raise InputError(f"features.{column}", f"{_IDS.format(feature.name)} Remove the feature.")


def refuse_label(features: Sequence[Feature], outcome: Feature) -> None:
    is_feature = any(fold(feature.name) == fold(outcome.name) for feature in features)
    require(not is_feature, "label", f"'{outcome.name}' is a feature too. A model may not see its own label.")
