"""The standardized inputs of a linear refit or a network, which read each value as the live model does."""

from collections.abc import Iterator

import numpy as np
from onnx import TensorProto

from core.arrays import Array, Indices
from core.models.formats.builder import GraphBuilder, Levels
from core.models.networks.design import Design
from core.models.networks.network import Network
from core.models.onnx.inputs import matrix
from core.refits.loans import PastLoans

# Relative to their size, how far weights may lie from a pattern that they are taken to follow.
PATTERN_TOLERANCE = 2e-3
# In standard deviations, how near to a column's mean or median a missing value must be put to be imputed.
IMPUTED_TOLERANCE = 0.05


class Inputs:
    """Inputs as an affine map of the schema's `Design`: `design @ mixing + offset`, with `[width, D]` mixing.

    The live network's first weights show which features it uses, and whether a level, a special value or a
    missing one counts as a number or has weights of its own.
    """

    def __init__(self, loans: PastLoans, network: Network | None) -> None:
        self.design, self._loans = Design(loans.schema), loans
        self.live_weights = _first_weights(network) if network else None
        used = [column for column, feature in enumerate(loans.schema.features) if feature.model_input]
        mixing = np.stack([vector for column in used for vector in self._of_feature(column)], axis=1)
        table = self.design.encode(loans.points) @ mixing
        varies = np.ptp(table, axis=0) > 0
        table, mixing = table[:, varies], mixing[:, varies]
        # An indicator is left as it is, so that a rare level is not blown up.
        scale = np.where(np.isin(table, (0, 1)).all(0), 1, table.std(0))
        self.mixing, self.offset = mixing / scale, -table.mean(0) / scale
        self.table = table / scale + self.offset

    def _of_feature(self, column: int) -> Iterator[Array]:
        """Yield a column of `mixing` for each input that a feature gives."""
        marks = np.arange(self.design.width)[self.design.marks_of[column]]
        weights, feature = self.live_weights, self.design.schema.features[column]
        if weights is not None and not weights[[column, *marks]].any():
            return
        if not feature.has_levels:
            values, free = self._read_marks(column, marks)
            yield self._vector([column, *marks], [1, *values])
        elif (numbers := self._level_numbers(column, marks)) is not None:
            free = marks[len(numbers) :]
            yield self._vector(marks, [*numbers, *[numbers.mean()] * len(free)])
        else:
            free = marks
        yield from (self._vector([mark], [1]) for mark in free)

    def _vector(self, rows: object, values: object) -> Array:
        vector = np.zeros(self.design.width)
        np.put(vector, np.asarray(rows), np.asarray(values))
        return vector

    def _read_marks(self, column: int, marks: Indices) -> tuple[list[float], Indices]:
        """Return the number that stands for each special or missing value, and which need an indicator."""
        schema, weights = self.design.schema, self.live_weights
        seen = self._loans.points[:, column]
        seen = seen[~np.isnan(seen) & ~np.isin(seen, schema.features[column].special_positions)]
        seen = seen if len(seen) else np.zeros(1)
        values, is_free = [float(np.median(seen))] * len(marks), np.ones(len(marks), bool)
        if weights is None or not (slope := weights[column]).any():
            return values, marks
        for index, mark in enumerate(marks):
            number = weights[mark] @ slope / (slope @ slope)
            usual = np.array([self.design.positions[mark - len(schema)], 0, seen.mean(), np.median(seen)])
            # With one weight for each input, any number would fit.
            is_likely = len(slope) > 1 or (np.abs(usual - number) <= IMPUTED_TOLERANCE * seen.std()).any()
            if is_likely and _is_near(number * slope, weights[mark], np.abs(slope).max() * seen.std()):
                values[index], is_free[index] = number, False
        return values, marks[is_free]

    def _level_numbers(self, column: int, marks: Indices) -> Array | None:
        """Return the levels' indices or values, if the live weights are linear in those."""
        feature = self.design.schema.features[column]
        indices = np.arange(float(len(feature.values)))
        if self.live_weights is None or len(indices) < 3:
            return None
        weights = self.live_weights[marks[: len(indices)]]
        for numbers in (indices, np.array(feature.numbers or indices)):
            line = np.column_stack([numbers, np.ones(len(numbers))])
            if _is_near(line @ np.linalg.lstsq(line, weights)[0], weights, np.ptp(weights, axis=0).max()):
                return numbers
        return None

    def on_design(self, weight: Array, bias: Array) -> tuple[Array, Array]:
        """Rewrite an affine map of the inputs as an affine map of the design vector."""
        return self.mixing @ weight, self.offset @ weight + bias


def _is_near(fitted: Array, weights: Array, size: float) -> bool:
    return bool(np.abs(fitted - weights).max() <= PATTERN_TOLERANCE * max(size, np.abs(weights).max()))


def _first_weights(network: Network) -> Array:
    """Return all weights that the network puts on the design vector, with the shape `[width, units]`."""
    affines = [*(operand for layer in network.layers for operand in layer.operands), network.head]
    return np.hstack([affine.weights[0].double().numpy() for affine in affines if 0 in affine.weights])


def add_first_layer(graph: GraphBuilder, design: Design, weight: Array, bias: Array) -> str:
    """Add `design @ weight + bias` to a graph, whose input is the schema's matrix and not the design."""
    schema, slopes = design.schema, np.zeros((graph.width, weight.shape[1]))
    jumps: dict[tuple[int, float], Array] = {}
    for column, variable in graph.variables.items():
        rows, at = weight[design.marks_of[column]], int(variable.column)
        positions = design.positions[design.columns == column]
        if isinstance(variable, Levels) and variable.numbers is None:
            null = rows[variable.count :].sum(0)
            slopes[at : at + variable.count], bias = rows[: variable.count] - null, bias + null
            continue
        slopes[at] = weight[column]
        points = np.zeros((len(positions), len(schema)))
        points[:, column] = positions
        for value, row in zip(matrix(schema, points)[:, at].tolist(), rows, strict=True):
            jumps[at, value] = row - np.nan_to_num(value) * slopes[at]
    return _add_products(graph, slopes, jumps, bias)


def _add_products(
    graph: GraphBuilder, slopes: Array, jumps: dict[tuple[int, float], Array], bias: Array
) -> str:
    """Add `matrix @ slopes + bias`, plus a jump wherever a column has a given value. NaN counts as 0."""
    values = graph.columns(range(graph.width))
    total: Array | str = bias
    for is_missing in (False, True):
        if not (own := [key for key in jumps if np.isnan(key[1]) == is_missing]):
            continue
        columns = graph.columns([column for column, _ in own])
        if is_missing:
            marks = graph.add("IsNaN", columns)
            values = graph.add("Where", graph.add("IsNaN", values), 0.0, values)
        else:
            marks = graph.add("Equal", columns, [value for _, value in own])
        marks = graph.add("Cast", marks, to=TensorProto.DOUBLE)
        total = graph.add("Add", graph.add("MatMul", marks, [jumps[key] for key in own]), total)
    return graph.add("Add", graph.add("MatMul", values, slopes), total)
