"""Build an ONNX graph, operator by operator, on the matrix that a schema's features fill."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, TypeProto

from core.features.schema import Schema
from core.models.onnx.graph import read_model
from core.models.onnx.inputs import bind, matrix_parts
from core.models.onnx.session import Session
from core.models.onnx.writer import INPUT, ML, GraphWriter


@dataclass(frozen=True)
class Number:
    """This names one number per row: a column of the matrix, or an `[n, 1]` tensor. NaN is missing."""

    column: int | str


@dataclass(frozen=True)
class Levels:
    """This locates a feature with `count` levels, which fills the matrix from `column` on.

    With `numbers` it fills one column, which holds the level's number, or NaN for null. Without, it is
    one-hot, and null is a row of zeros.
    """

    column: int
    count: int
    numbers: tuple[float, ...] | None


class GraphBuilder(GraphWriter):
    """This builds a graph in double precision. `variables` has each input, by its column in the schema."""

    precision, constant_type = TensorProto.DOUBLE, None
    opsets, ir_version = {"": 21, ML: 5}, 10

    def __init__(self, schema: Schema) -> None:
        super().__init__(0)
        self.schema = schema
        self.variables: dict[int, Number | Levels] = {}
        for part in matrix_parts(schema):
            if part.table is None:
                self.variables[part.column] = Number(self.width)
            else:
                numbers = tuple(part.table[:-1, 0].tolist()) if np.isnan(part.table[-1, 0]) else None
                self.variables[part.column] = Levels(self.width, len(part.table) - 1, numbers)
            self.width += part.width

    def columns(self, columns: Sequence[int]) -> str:
        """Return the name of a tensor with these columns of the matrix."""
        if list(columns) == list(range(self.width)):
            return INPUT
        return self.add("Gather", INPUT, np.array(columns, np.int64), axis=1)

    def tensor(self, number: Number) -> str:
        """Return a number as an `[n, 1]` tensor."""
        return number.column if isinstance(number.column, str) else self.columns([number.column])

    def filled(self, value: float) -> str:
        """Return an `[n, 1]` tensor that holds one value."""
        return self.add("Where", self.add("IsNaN", self.columns([0])), value, value)

    def level_number(self, levels: Levels) -> str:
        """Return an `[n, 1]` tensor with each row's level, counted from 1, and with 0 for null."""
        if levels.numbers is None:
            one_hot = self.columns(range(levels.column, levels.column + levels.count))
        else:
            is_level = self.add("Equal", self.columns([levels.column]), levels.numbers)
            one_hot = self.add("Cast", is_level, to=TensorProto.DOUBLE)
        return self.add("MatMul", one_hot, np.arange(1.0, levels.count + 1)[:, None])

    def two_classes(self, probability: str, column: int = 1) -> str:
        """Return the probabilities of two classes, from that of the class in `column`."""
        rest = self.add("Sub", 1.0, probability)
        return self.add("Concat", *((rest, probability) if column else (probability, rest)), axis=1)

    def session(self, tensor: str, columns: int = 1) -> Session:
        """Return a session that computes one `[n, columns]` tensor of the graph from the schema's points."""
        proto = read_model(self.serialize(tensor, "trial", (), self.table_type(columns)))
        return Session(proto, bind(proto.graph, self.schema))

    def serialize(
        self, scores: str, format: str, classes: Sequence[str], kind: TypeProto | None = None
    ) -> bytes:
        """Return the finished model. Its one output is `probabilities` or, without classes, `points`.

        That output is a table of doubles, unless it is of another `kind`.
        """
        kind = kind or self.table_type(len(classes) or 1)
        output = "probabilities" if classes else "points"
        return self.file(scores, output, kind, format=format, classes=json.dumps(list(classes)))
