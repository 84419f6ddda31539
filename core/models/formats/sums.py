"""Add a weighted sum of piecewise values to a graph: as trees where they are steps, else as a `MatMul`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from core.models.formats.builder import GraphBuilder, Levels, Number
from core.models.formats.piecewise import Cases, Piecewise, leaves, parts
from core.models.formats.tree_ensemble import Node, Split, SplitCondition, TreeEnsemble


class Term(NamedTuple):
    """A term is a value together with its weight in each output."""

    value: Piecewise
    weights: Sequence[float] = (1.0,)


def add_sum(graph: GraphBuilder, terms: Sequence[Term], intercepts: Sequence[float], as_trees: bool) -> str:
    """Add the `[n, outputs]` sums, which are NaN where a term is. With `as_trees`, steps become trees."""
    is_tree = [as_trees and is_steps(term.value) for term in terms]
    sums = []
    if any(is_tree):
        ensemble = TreeEnsemble(graph, len(intercepts))
        for value, weights in (term for term, chosen in zip(terms, is_tree, strict=True) if chosen):
            for target in np.flatnonzero(weights).tolist() or [0]:
                ensemble.add_tree(_tree(value, weights[target]), target)
        sums.append(ensemble.add_to_graph())
    if linear := [term for term, chosen in zip(terms, is_tree, strict=True) if not chosen]:
        matrix = _side_by_side(graph, [term.value for term in linear])
        sums.append(graph.add("MatMul", matrix, np.array([term.weights for term in linear], float)))
    total = graph.add("Add", *sums) if len(sums) == 2 else sums[0] if sums else graph.filled(0.0)
    return graph.add("Add", total, np.array(intercepts, float))


def is_steps(value: Piecewise) -> bool:
    """Return whether a value is constant on each of its pieces."""
    return not any(isinstance(leaf, Number) for leaf in leaves(value))


def has_thresholds(value: Piecewise) -> bool:
    return any(isinstance(part, Cases) and part.edges for part in parts(value))


def _side_by_side(graph: GraphBuilder, values: Sequence[Piecewise]) -> str:
    columns = [v.column for v in values if isinstance(v, Number) and isinstance(v.column, int)]
    if len(columns) == len(values):
        return graph.columns(columns)
    return graph.add("Concat", *(as_tensor(graph, value) for value in values), axis=1)


def as_tensor(graph: GraphBuilder, value: Piecewise) -> str:
    """Return a value as an `[n, 1]` tensor."""
    operand = _operand(graph, value)
    return operand if isinstance(operand, str) else graph.filled(operand)


def _operand(graph: GraphBuilder, value: Piecewise) -> str | float:
    if isinstance(value, Number):
        return graph.tensor(value)
    if not isinstance(value, Cases):
        return _as_float(value)
    cases, missing = [_operand(graph, case) for case in value.cases], _operand(graph, value.missing)
    if isinstance(value.variable, Levels):
        level = graph.level_number(value.variable)
        if not any(isinstance(case, str) for case in (*cases, missing)):
            return graph.add("Gather", [missing, *cases], graph.add("Cast", level, to=TensorProto.INT64))
        for number, case in enumerate(cases, 1):
            missing = graph.add("Where", graph.add("Equal", level, float(number)), case, missing)
        return missing
    tested, result = graph.tensor(value.variable), cases[-1]
    for edge, case in zip(value.edges[::-1], cases[-2::-1], strict=True):
        result = graph.add("Where", graph.add("LessOrEqual", tested, edge), case, result)
    return graph.add("Where", graph.add("IsNaN", tested), missing, result)


def _as_float(leaf: object) -> float:
    """Return a leaf's number. A missing value or a text gives NaN, which leaves the row without a score."""
    return leaf if isinstance(leaf, float) else math.nan


def _tree(value: Piecewise, weight: float) -> Node:
    if not isinstance(value, Cases):
        return weight * _as_float(value)
    variable, missing = value.variable, partial(_tree, value.missing, weight)
    cases: list[Node] = [partial(_tree, case, weight) for case in value.cases]
    edges: Sequence[float] = value.edges
    if isinstance(variable, Levels):
        if variable.numbers is None:
            chain: Node = missing
            for level in reversed(range(variable.count)):
                if value.cases[level] != value.missing:
                    chain = Split(SplitCondition(variable.column + level, 0.5), chain, cases[level])
            return chain
        order = np.argsort(variable.numbers).tolist()
        edges, cases = sorted(variable.numbers)[:-1], [cases[level] for level in order]
    # Every number is at most infinity, and NaN is not.
    return Split(
        SplitCondition(variable.column, math.inf), _bisection(variable.column, edges, cases), missing
    )


def _bisection(column: int | str, edges: Sequence[float], cases: Sequence[Node]) -> Node:
    if not edges:
        return cases[0]
    middle = len(edges) // 2
    below = _bisection(column, edges[:middle], cases[: middle + 1])
    above = _bisection(column, edges[middle + 1 :], cases[middle + 1 :])
    return Split(SplitCondition(column, edges[middle]), below, above)
