"""The features of a registration body, with notes on every guess."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from core.drafting.names import IDS, PERSONAL, direction, label, mentions
from core.drafting.numbers import draft_number
from core.drafting.selection import ModelInputs, select
from core.schema import Schema
from core.tables import Column, Table, read_table

Fields = dict[str, Any]


@dataclass(frozen=True)
class Draft:
    """`features` is JSON data, `notes` are sentences for the user, and `ids` the columns left out as such."""

    features: list[Fields]
    notes: list[str]
    ids: list[str]


def draft_features(
    source: IO[bytes] | Table, leave_out: Collection[str] = (), inputs: ModelInputs | None = None
) -> Draft:
    """Draft from a CSV file or a table. With `inputs`, the features are those that the model's file takes."""
    inputs = inputs or ModelInputs()
    table = source if isinstance(source, Table) else read_table(source, inputs.text)
    selection = select(table, leave_out, inputs)
    features = [_feature(column, selection.one_hot) for column in selection.columns]
    Schema.from_json(features)
    slips = [note for column in selection.columns for note in _slips(column, table)]
    return Draft(features, [*table.notes, *slips, *selection.notes, *_notes(features)], list(selection.ids))


def _feature(column: Column, one_hot: bool) -> Fields:
    fields: Fields = {"name": column.name, "label": label(column.name)}
    if column.levels:
        fields |= {"kind": "category", "values": list(column.levels)}
        fields |= {} if one_hot else {"encoding": "index"}
    else:
        fields |= draft_number(column.values[np.isfinite(column.values)])
    if np.isnan(column.values).any():
        fields["nullable"] = True
    if len(column.levels) == 1 or mentions(column.name, PERSONAL + IDS):
        fields["change"] = "none"
    elif not column.levels and direction(column.name) != "any":
        fields.setdefault("change", direction(column.name))
    return fields


def _slips(column: Column, table: Table) -> list[str]:
    lines = table.lines[np.isinf(column.values)]
    if not len(lines):
        return []
    return [f"{column.name}: passed over {len(lines):,} cells that are not numbers, from line {lines[0]}."]


def _is_constant(fields: Fields) -> bool:
    return len(fields["values"]) == 1 if "values" in fields else fields["min"] == fields["max"]


def _is_personal(fields: Fields) -> bool:
    return fields.get("change") == "none" and not _is_constant(fields)


def _is_free(fields: Fields) -> bool:
    return "change" not in fields


def _may_be_codes(fields: Fields) -> bool:
    is_short = fields.get("kind") == "integer" and fields["max"] - fields["min"] <= 12
    counts = mentions(fields["name"], ("num", "number", "count", "cnt", "n", "times", "years", "months"))
    return is_short and not counts and _is_free(fields)


def _notes(features: Sequence[Fields]) -> list[str]:
    topics: dict[str, Callable[[Fields], object]] = {
        "Frozen, since advice should not ask to change them": _is_personal,
        "Frozen as constant": _is_constant,
        "May only rise, going by the name": lambda f: f.get("change") == "increase",
        "May only fall, going by the name": lambda f: f.get("change") == "decrease",
        "Nullable, since values are missing": lambda f: f.get("nullable"),
        "Given no noise, since most rows share a value or there are only two": lambda f: f.get("noise") == 0,
        "Taken as categories; make any with an order an ordinal": lambda f: "values" in f and _is_free(f),
        "Taken as quantities; make any that are codes a category with encoding 'value'": _may_be_codes,
    }
    for codes in sorted({tuple(f["special_values"]) for f in features if "special_values" in f}):
        topic = f"Taken {', '.join(map(str, codes))} for codes that advice leaves alone (special_values)"
        topics[topic] = _has_codes(list(codes))
    named = {topic: [f["name"] for f in features if applies(f)] for topic, applies in topics.items()}
    notes = [f"{topic}: {', '.join(names)}." for topic, names in named.items() if names]
    return [*notes, "All else may move both ways. Set 'change' on whatever an applicant cannot move."]


def _has_codes(codes: list[int]) -> Callable[[Fields], bool]:
    return lambda fields: fields.get("special_values") == codes
