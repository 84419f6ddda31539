"""Features drafted from a model's file, with or without a table."""

import math
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from decimal import Decimal
from typing import Self

import numpy as np
from onnx import TensorProto

from core.columns import BOOLEANS, Column, Table, fold
from core.drafting.draft import Draft, column_feature, complete, draft_features
from core.drafting.limits import Fields
from core.drafting.selection import ModelInputs, Selection, as_numbers, left_out
from core.errors import InputError, require
from core.features.feature import Level, level_key
from core.input_names import match_inputs
from core.models.formats import Format, check_format, read
from core.models.formats.booster import Booster
from core.models.formats.fields import Field, draft_feature, plain
from core.models.formats.file import ModelFile
from core.models.formats.matching import NULL_DUMMIES, listed
from core.models.onnx.graph import read_model, real_inputs

# The most distinct values of a column that a model is taken to have as codes.
MAX_CODES = 300


class SavedModel:
    """A model's file, with what it says about its `inputs`. `file` is None for ONNX."""

    def __init__(self, content: bytes, format: Format) -> None:
        self.content, self.format = content, format
        self.file = None if format == "onnx" else read(content, format)
        if self.file is None:
            check_format(content, format)
            self.inputs = _onnx_inputs(content)
        elif self.file.names:
            text = [f.name for f in self.file.fields if any(isinstance(level, str) for level in f.levels)]
            self.inputs = ModelInputs(self.file.names, text)
        else:
            self.inputs = ModelInputs(width=len(self.file.fields))

    def gives_points(self, output: str | None) -> bool:
        """Whether its scores are points. Only an ONNX file leaves that to the `output` that was stated."""
        return (self.file.output if self.file else output) == "points"

    def with_named_class(self) -> Self:
        """Return the model as it is read once a class is named. See `ModelFile.with_named_class`."""
        saved = copy(self)
        saved.file = self.file and self.file.with_named_class()
        return saved

    def draft(self, table: Table | None, leave_out: Collection[str]) -> Draft:
        """The features that the model takes. Their ranges come from the table, where there is one."""
        if self.file and self.file.names:
            return _with_table(self.file, table, leave_out) if table else _from_file_alone(self.file)
        if table is None:
            raise InputError(
                "inputs", "This model's file does not describe its features. Give a table of data."
            )
        return draft_features(table, leave_out, self.inputs)


def _onnx_inputs(content: bytes) -> ModelInputs:
    tensors = {value.name: value.type.tensor_type for value in real_inputs(read_model(content).graph)}
    if len(tensors) == 1:
        [dims] = [tensor.shape.dim for tensor in tensors.values()]
        return ModelInputs(width=max(dims[-1].dim_value, 0) if len(dims) > 1 else None)
    text = [name for name, tensor in tensors.items() if tensor.elem_type == TensorProto.STRING]
    return ModelInputs(list(tensors), text)


def _from_file_alone(file: ModelFile) -> Draft:
    notes = ["Without data, ranges come from the file's bins or thresholds. Check each min and max."]
    if guessed := [field.name for field in file.fields if not field.has_range]:
        notes.append(f"The file gives no range for these, so theirs are guesses: {', '.join(guessed)}.")
    return complete(file.draft_features(), Table([], np.empty(0, np.int64)), Selection([], notes), [])


def _with_table(file: ModelFile, table: Table, leave_out: Collection[str]) -> Draft:
    """The file selects the table's columns, orders them and says which are categories."""
    unwanted = {table.column(name, "leave_out").name for name in leave_out}
    available = {column.name: column for column in table.columns}
    matched = match_inputs([field.name for field in file.fields], list(available))
    categories = [column for column in table.columns if column.name not in matched.values()]
    features: dict[str, Fields] = {}
    columns: dict[str, Column] = {}
    absent = []
    levels = {name: _levels(available[column]) for name, column in matched.items()}
    for field in file.fields_for(levels):
        if field.name in matched:
            column = available[matched[field.name]]
            column = column if field.levels else as_numbers(column)
            features[column.name], columns[column.name] = _feature(file, field, column), column
        elif category := _category_of_dummy(field.name, categories):
            features[category.name], columns[category.name] = _category(category), category
        else:
            absent.append(field.name)
    require(not absent, "inputs", f"The table has no column for these inputs of the model: {listed(absent)}.")
    needed = listed(sorted(unwanted & set(features)))
    require(unwanted.isdisjoint(features), "leave_out", f"The model reads these columns: {needed}.")
    others = [name for name in available if name not in features and name not in unwanted]
    selection = Selection(list(columns.values()), left_out(others, "since the model has no such input"))
    numbers = [column for name, column in columns.items() if "values" not in features[name]]
    return complete(list(features.values()), table, selection, numbers)


def _levels(column: Column) -> Sequence[Level]:
    """Return a column's levels or, where it has none, its lowest numbers."""
    numbers = np.unique(column.values[np.isfinite(column.values)])
    return column.levels or numbers[:MAX_CODES].tolist()


def _category_of_dummy(name: str, columns: Sequence[Column]) -> Column | None:
    """The column of text from which `pandas.get_dummies` makes an input with this name."""
    for column in columns:
        if column.levels and fold(name) in {
            fold(f"{column.name}_{x}") for x in [*column.levels, *NULL_DUMMIES]
        }:
            return column
    return None


def _category(column: Column) -> Fields:
    """A column as a category. Numbers are their own levels."""
    if column.levels:
        return column_feature(column)
    numbers = np.unique(column.values[np.isfinite(column.values)]).tolist()
    values = [plain(number) for number in numbers]
    return {"name": column.name, "kind": "category", "values": values, "encoding": "value"}


def loose_key(level: Level) -> str | float:
    """What the spellings of one level share, in a table and in a model's file."""
    text = fold(str(level))
    return BOOLEANS.get(text, level_key(text))


def _feature(file: ModelFile, field: Field, column: Column) -> Fields:
    from_file = draft_feature(field) | {"name": column.name}
    shared = {key: from_file[key] for key in ("name", "nullable", "reason_code") if key in from_file}
    if field.levels:
        if field.takes_other_levels or (isinstance(file, Booster) and file.unknown_is_missing):
            known = set(map(loose_key, from_file["values"]))
            more = [level for level in _category(column)["values"] if loose_key(level) not in known]
            from_file["values"] = [*from_file["values"], *more]
        is_unordered = isinstance(file, Booster) and from_file["kind"] == "ordinal" and not field.is_ordered
        return from_file | ({"kind": "category"} if is_unordered else {})
    if not np.isfinite(column.values).any():
        return from_file
    if column.levels:
        message = f"The model takes '{column.name}' as a number, and the table has text."
        may_be_coded = isinstance(file, Booster) and len(column.levels) <= MAX_CODES
        require(field.is_category or may_be_coded, "inputs", message)
        return column_feature(column, one_hot=False) | shared
    if field.is_category:
        return _category(column) | shared
    if isinstance(file, Booster):
        return column_feature(column) | shared
    return _reaching_every_bin(field, from_file, column) | shared


def _reaching_every_bin(field: Field, from_file: Fields, column: Column) -> Fields:
    """The data's range, widened to each bin of the card and cut to the numbers that the card scores."""
    codes = from_file.get("special_values", [])
    values = column.values[np.isfinite(column.values) & ~np.isin(column.values, codes)]
    feature = column_feature(replace(column, values=values))
    if feature["min"] == feature["max"]:
        return from_file
    if codes := sorted({*codes, *feature.get("special_values", ())}):
        feature["special_values"] = codes
    if from_file["kind"] == "integer":
        feature = {key: value for key, value in feature.items() if key != "step"} | {"kind": "integer"}
    elif feature.get("kind") != "integer":
        gaps = np.diff(np.unique(field.edges))
        is_too_coarse = len(gaps) and feature["step"] > gaps.min() / 2
        feature["step"] = min(feature["step"], from_file["step"]) if is_too_coarse else feature["step"]
    step = Decimal(str(feature.get("step", 1)))
    low, high = Decimal(str(feature["min"])), Decimal(str(feature["max"]))
    marks = [Decimal(repr(float(number))) for number in [*field.edges, *field.numbers] if number not in codes]
    # Beyond the data on a side with codes, a bin holds only those codes.
    if marks and not any(code < low for code in codes):
        low = min(low, max((min(marks) // step - 1) * step, Decimal(str(from_file["min"]))))
    if marks and not any(code > high for code in codes):
        high = max(high, (max(marks) // step + 1) * step)
    first = max(float(low), from_file["min"]) if math.isfinite(field.low) else float(low)
    last = min(float(high), from_file["max"]) if math.isfinite(field.high) else float(high)
    return feature | {"min": plain(first), "max": plain(last)} if first < last else from_file
