"""Turn points into the tensors that a file takes: one matrix, or one input per feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from core.arrays import Array
from core.columns import MISSING
from core.errors import InputError, require
from core.features.feature import Encoding, Feature, level_key
from core.features.schema import Schema
from core.input_names import match_inputs
from core.models.onnx.graph import attributes, real_inputs

Feed = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Part:
    """The columns that one feature fills in an input.

    A level is looked up in `table`, whose last row is null.
    """

    column: int
    table: NDArray[Any] | None

    @property
    def width(self) -> int:
        return 1 if self.table is None else self.table.shape[1]

    def encode(self, points: Array) -> NDArray[Any]:
        values = points[:, self.column]
        if self.table is None:
            return values[:, None]
        return self.table[np.where(values == values, values, -1).astype(np.intp)]


class Input:
    """One input of the file, with the features that fill it."""

    def __init__(self, value: ValueInfoProto, parts: Sequence[Part]) -> None:
        self.name, self.parts = value.name, parts
        self.dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        self.width = sum(part.width for part in parts)
        dims = _dims(value)
        self.fixed_rows = dims[0] if dims else 0
        self._shape = (-1, *[1] * (len(dims) - 2), self.width) if len(dims) != 1 else (-1,)
        plain = all(part.table is None for part in parts)
        self._columns = [part.column for part in parts] if self.width == len(parts) else None
        self._levels = [(at, part) for at, part in enumerate(parts) if part.table is not None]
        self._is_prefix = plain and [part.column for part in parts] == list(range(self.width))
        self._one_hot = _OneHot(parts) if self.dtype.kind == "f" and all(map(_is_one_hot, parts)) else None

    def encode(self, points: Array) -> NDArray[Any]:
        if self._is_prefix:
            values = points[:, : self.width]
        elif self._one_hot:
            values = self._one_hot.encode(points, self.dtype)
        elif self._columns and self.dtype.kind == "f":
            values = points.take(self._columns, 1)
            for at, part in self._levels:
                values[:, at : at + 1] = part.encode(points)
        else:
            values = _side_by_side(self.parts, points)
        return values.astype(self.dtype, order="C").reshape(self._shape)


def _is_one_hot(part: Part) -> bool:
    """Return whether a part is a plain number or a one-hot encoding, the two kinds that `_OneHot` handles."""
    return part.table is None or np.array_equal(part.table, np.eye(part.width + 1, part.width))


class _OneHot:
    """Encodes numbers and one-hot levels side by side, in a few operations for any number of features."""

    def __init__(self, parts: Sequence[Part]) -> None:
        widths = [part.width for part in parts]
        self._columns = np.repeat([part.column for part in parts], widths)
        self._levels = np.concatenate([np.arange(width, dtype=np.float32) for width in widths])[:, None]
        self._numbers = np.flatnonzero(np.repeat([part.table is None for part in parts], widths))
        self._number_columns = self._columns[self._numbers]

    def encode(self, points: Array, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Encode the points.

        They are transposed first, so that each operation runs over contiguous memory.
        """
        levels = points.T.astype(np.float32, order="C")
        values = (levels.take(self._columns, 0) == self._levels).astype(dtype)
        values[self._numbers] = points.T[self._number_columns]
        return values.T


def _side_by_side(parts: Sequence[Part], points: Array) -> NDArray[Any]:
    return np.concatenate([part.encode(points) for part in parts], axis=1)


def matrix(schema: Schema, points: Array) -> Array:
    """Return the points as a file with a single matrix input takes them."""
    return _side_by_side(matrix_parts(schema), points)


def matrix_parts(schema: Schema) -> list[Part]:
    return [
        Part(column, _number_table(f, f.encoding or ("one_hot" if f.kind == "category" else "index")))
        for column, f in enumerate(schema.features)
        if f.model_input
    ]


def _number_table(feature: Feature, encoding: Encoding) -> Array | None:
    count = len(feature.values)
    if not feature.has_levels:
        return None
    if encoding == "one_hot":
        return np.eye(count + 1, count)
    return np.array([*(feature.numbers or () if encoding == "value" else range(count)), np.nan])[:, None]


def _dims(value: ValueInfoProto) -> list[int]:
    """Return an input's shape, with 0 where a size is left open."""
    return [max(dim.dim_value, 0) for dim in value.type.tensor_type.shape.dim]


def _is_text(value: ValueInfoProto) -> bool:
    return value.type.tensor_type.elem_type == TensorProto.STRING


def bind(graph: GraphProto, schema: Schema) -> list[Input]:
    """Match the file's inputs with the features, or raise an error that says how they differ."""
    values = real_inputs(graph)
    require(values, "file_id", "The model has no input.")
    for value in values:
        is_tensor = value.type.tensor_type.elem_type in helper.get_all_tensor_dtypes()
        require(is_tensor, "file_id", f"The input '{value.name}' is not a tensor of numbers or text.")
    columns = [column for column, feature in enumerate(schema.features) if feature.model_input]
    if len(values) > 1:
        matched = zip(values, _match_names(values, columns, schema), strict=True)
        inputs = [Input(value, [_own_part(graph, value, column, schema)]) for value, column in matched]
    elif _is_text(values[0]):
        inputs = [Input(values[0], [_own_part(graph, values[0], column, schema) for column in columns])]
    else:
        inputs = [Input(values[0], matrix_parts(schema))]
    for value, bound in zip(values, inputs, strict=True):
        _check_fit(value, bound, schema)
    return inputs


def _match_names(values: Sequence[ValueInfoProto], columns: Sequence[int], schema: Schema) -> list[int]:
    """Return the feature of each input. They are matched by name, which the exporter may have rewritten."""
    found = match_inputs([value.name for value in values], [schema.names[column] for column in columns])
    matched = [schema.columns[name] for name in found.values()]
    unfed = [value.name for value in values if value.name not in found]
    unused = [schema.names[column] for column in columns if column not in matched]
    if unfed or unused:
        raise InputError(
            "features",
            f"The file takes one input per feature, matched by name. Inputs with no feature: "
            f"{', '.join(unfed) or 'none'}. Features with no input, which need model_input false: "
            f"{', '.join(unused) or 'none'}.",
        )
    return matched


def _own_part(graph: GraphProto, value: ValueInfoProto, column: int, schema: Schema) -> Part:
    """Encode a feature that has an input of its own, as the column that the pipeline was fitted on."""
    feature = schema.features[column]
    if _is_text(value):
        need = f"The file takes '{feature.name}' as text, so it is a category or an ordinal with values."
        require(feature.has_levels, f"features.{column}.kind", need)
        return Part(column, _text_table(graph, feature))
    is_wide = len(_dims(value)) > 1 and _dims(value)[-1] > 1
    natural: Encoding = "one_hot" if is_wide else "value" if feature.numbers else "index"
    return Part(column, _number_table(feature, feature.encoding or natural))


def _text_table(graph: GraphProto, feature: Feature) -> NDArray[Any]:
    """Return the feature's levels and then null, spelled as the file's encoders spell them."""
    encoders = [
        [text.decode(errors="replace") for text in texts]
        for node in graph.node
        for name, texts in attributes(node).items()
        if name in ("cats_strings", "keys_strings")
    ]
    known = [text for levels in encoders for text in levels]
    # A table's cells are read without their padding, which pandas keeps, as in " 36 months".
    spelling = {level_key(text.strip()): text for text in known} | {level_key(text): text for text in known}
    texts = [str(v) if str(v) in known else spelling.get(level_key(v), str(v)) for v in feature.values]
    # A CSV's "?" is read as null, though the feature's own encoder may have learned it as a level.
    own = [text for levels in encoders if set(texts) <= set(levels) for text in levels]
    nulls = [text for text in own if text.strip().casefold() in MISSING]
    nulls += [text for text in ("", "nan", "None") if text in known]
    null = next((text for text in nulls if text not in texts), "")
    return np.array([*texts, null], dtype=object)[:, None]


def _check_fit(value: ValueInfoProto, bound: Input, schema: Schema) -> None:
    dims = _dims(value)
    width = 1 if len(dims) == 1 else dims[-1] if dims else 0
    require(
        width in (0, bound.width),
        "features",
        f"The input '{value.name}' has a width of {width}, but the features fill {bound.width} columns. "
        "A one-hot category fills one per level, and a feature with model_input false fills none.",
    )
    if bound.dtype.kind not in "iub":
        return
    for part in bound.parts:
        feature, field = schema.features[part.column], f"features.{part.column}"
        whole = feature.kind != "real" or float(feature.step or 0.5).is_integer()
        require(whole, f"{field}.kind", f"The file takes '{feature.name}' as an integer. Declare it as one.")
        require(
            not feature.nullable, f"{field}.nullable", f"An integer input has no null for '{feature.name}'."
        )
