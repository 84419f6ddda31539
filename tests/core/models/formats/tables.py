"""Draft a registration from a model's file and a data frame, as `trex register` does."""

import io
from unittest.mock import patch

from app.tables.drafts import read_table_for
from app.tables.records import read_points
from core import Model, Schema
from core.drafting import registration
from core.drafting.model_files import SavedModel


def as_csv(table):
    return io.BytesIO(table.to_csv(index=False).encode())


def draft(content, format, table, score_column=None, **decision):
    """Return the draft and its model. No sample advice is searched for, to save time."""
    saved = SavedModel(content, format)
    columns = read_table_for(as_csv(table), saved.inputs)
    with patch.object(registration, "sample_advice", lambda *arguments: []):
        drafted = registration.draft_registration(columns, saved, score_column=score_column, **decision)
    schema = Schema.from_json(drafted.features, drafted.rules)
    return drafted, Model(content, schema, format=format, scoring=drafted.scoring, **decision)


def points_of(table, model):
    return read_points(as_csv(table), model.schema)
