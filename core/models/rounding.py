"""Measure how far rounding can move a model's inputs, and find the lowest score that it can lead to.

An ONNX file usually computes in float32, and the library that trained it in float64. A value that lies on a
threshold can therefore fall on one side of it in the file, and on the other side at the lender's. Advice has
to be approved either way, so it is also scored with its values moved a little in both directions.
"""

import copy
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper

from core.arrays import Array, Mask
from core.errors import InputError
from core.features.schema import Schema
from core.models.onnx.editing import insert_node, nodes_of
from core.models.onnx.graph import ENSEMBLES, attributes, real_inputs, with_outputs
from core.models.onnx.scores import Scores
from core.models.onnx.session import Session

# The relative error of an input: two units in the last place of a float32.
RELATIVE_ERROR = 2.0**-22
# Logits that differ by less than this lie on the same side of every threshold.
SAME_LOGIT = 5e-5
# The operators whose output jumps at some value of their input, besides a cast to a whole number.
STEP_OPERATORS = {
    *ENSEMBLES,
    *("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal", "Binarizer", "Sign"),
    *("Floor", "Ceil", "Round", "Mod", "QuantizeLinear", "DynamicQuantizeLinear"),
    *("ArgMax", "ArgMin", "TopK", "Hardmax", "OneHotEncoder", "LabelEncoder", "ThresholdedRelu"),
}
FLOAT_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)


class Rounding:
    """The rounding errors of one model.

    A number that reaches the thresholds unchanged is only rounded on its way in. That does no harm if float32
    holds it exactly, or if the library rounds it in the same way. A number that passes a scaler or other
    arithmetic first is in doubt on every threshold.
    """

    def __init__(self, scores: Scores, schema: Schema) -> None:
        self._schema, session = schema, scores.session
        steps = _first_steps(session.proto)
        self.has_steps = bool(steps)
        self._has_bins = any(node.op_type not in ENSEMBLES for node in steps)
        # A graph that we built from a library's own file computes just as that library does.
        is_native = scores.is_native
        self._is_number = ~schema.has_levels & np.array([f.model_input for f in schema.features])
        slopes = self._is_number * float(not is_native)
        if steps and not is_native:
            slopes = _slopes_of_arithmetic(session, schema, steps)
        self._is_computed = slopes != 0
        # XGBoost tests `<` and CatBoost `>`. Both round to float32 themselves, unlike those that test `≤`.
        is_xgboost, is_catboost = (_all_test(steps, mode) for mode in (b"BRANCH_LT", b"BRANCH_GT"))
        self._library_rounds = is_native or is_xgboost or is_catboost
        # These are the two directions in which each value is moved. XGBoost's thresholds are values from its
        # training data, so XGBoost reads a value on a threshold as above it, and only the file may read it as
        # below.
        self._sides = np.outer([0, 1], slopes) if is_xgboost else np.outer([-1, 1], np.ones(len(schema)))
        session = _with_real_inputs(session, self._is_computed) if steps else session
        self._score = replace(scores, session=session).logits
        sides = [1] if is_xgboost else [-1, 1]
        moved = [] if is_native else _with_moved_levels(session, schema, sides)
        self._level_scores = [replace(scores, session=each).logits for each in moved]
        is_alike = self._library_rounds and not self._is_computed.any() and not moved
        self._may_jump = self.has_steps and not is_alike
        for bound in session.inputs:
            self._is_number[[part.column for part in bound.parts]] &= bound.dtype.kind == "f"

    def bound(self, points: Array) -> Array:
        """Return the most that rounding can move each value, even if the library rounds alike."""
        size = np.abs(points)
        # A scaler subtracts a mean, whose error does not shrink with the value. The feature's scale stands in
        # for that mean.
        mean = np.minimum(self._schema.unit, 1000 * np.fmax(size, 1))
        return RELATIVE_ERROR * (size + mean * self._is_computed) * self._is_number

    def doubt(self, points: Array) -> Array:
        """Return how far the library's reading of each value may lie from the file's."""
        is_exact = self._library_rounds | (points.astype(np.float32) == points)
        if self._has_bins:
            # The edges of the file's bins are rounded too, so a number of many digits may lie on an edge only
            # by that rounding.
            is_exact &= (np.abs(points) < 100_000) | (points % 100 == 0)
        is_certain = (is_exact & ~self._is_computed) | self._schema.is_unknown(points)
        return np.where(is_certain, 0, self.bound(points))

    def widened(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Return the corners of boxes, widened to hold every value that the library may read in them."""
        if self._library_rounds and not self._is_computed.any():
            return low, high
        return low + self._sides.min(0) * self.doubt(low), high + self._sides.max(0) * self.doubt(high)

    def lowest_logits(self, points: Array, logits: Array) -> Array:
        """Return the lowest favorable logit that rounding can give each point.

        `logits` are the points' own.
        """
        return self._lowest(points, logits, 1)

    def may_cross(self, points: Array, logits: Array, cutoff: float) -> Mask:
        """Return where rounding can make a point's logit jump to the other side of the `cutoff` logit."""
        crosses = np.zeros(len(points), dtype=bool)
        for sign, rows in ((1, logits >= cutoff), (-1, logits < cutoff)) if self._may_jump else ():
            if rows.any():
                own = sign * logits[rows]
                lowest = self._lowest(points[rows], own, sign)
                crosses[rows] = (lowest < own - SAME_LOGIT) & (lowest < sign * cutoff + SAME_LOGIT)
        return crosses

    def _lowest(self, points: Array, logits: Array, sign: int) -> Array:
        """Return the lowest value of `sign` times the logit. `logits` have that sign already."""
        lowest = reduce(np.minimum, (sign * score(points) for score in self._level_scores), logits.copy())
        if self._library_rounds and not self._is_computed.any():
            return lowest
        doubts = self.doubt(points)
        rows = np.flatnonzero(doubts.any(1))
        if not len(rows):
            return lowest
        moved = np.concatenate(points[rows] + self._sides[:, None] * doubts[rows])
        both = sign * self._score(moved).reshape(2, -1)
        lowest[rows] = np.minimum(lowest[rows], both.min(0))
        for row in rows[(np.abs(both - logits[rows]) > SAME_LOGIT).any(0)]:
            lowest[row] = np.minimum(lowest[row], self._worst_combination(points[row], doubts[row], sign))
        return lowest

    def _worst_combination(self, point: Array, doubts: Array, sign: int) -> float:
        """Find the worse direction for each value alone, and score the point with all moved so."""
        moves = self._sides[:, None] * np.diag(doubts)[doubts > 0]
        alone = sign * self._score(point + np.concatenate(moves)).reshape(2, -1)
        worst = point + np.where((alone[0] < alone[1])[:, None], moves[0], moves[1]).sum(0)
        return float(np.append(alone, sign * self._score(worst[None])).min())


def _first_steps(proto: ModelProto) -> list[NodeProto]:
    """Return the step operators that the inputs reach without passing another step operator."""
    continuous, steps = {value.name for value in real_inputs(proto.graph)}, []
    for node in proto.graph.node:
        if node.op_type == "Shape" or not continuous.intersection(node.input):
            continue
        is_truncation = node.op_type == "Cast" and attributes(node)["to"] not in FLOAT_TYPES
        if node.op_type in STEP_OPERATORS or is_truncation:
            steps.append(node)
        else:
            continuous.update(node.output)
    return steps


def _all_test(steps: list[NodeProto], mode: bytes) -> bool:
    """Return whether the steps are all tree ensembles that use this comparison."""
    modes = [attributes(node).get("nodes_modes") for node in steps]
    return bool(steps) and all(isinstance(listed, list) and mode in listed for listed in modes)


def _slopes_of_arithmetic(session: Session, schema: Schema, steps: list[NodeProto]) -> Array:
    """Return the sign of the arithmetic that each number passes before a step, or 0 if there is none.

    The sign is 1 where the result rises with the number, and −1 where it falls. Two values of the number are
    tried.
    """
    names = list(dict.fromkeys(name for node in steps for name in node.input if name))
    taps = [helper.make_node("Identity", [name], [f"tap {name}"]) for name in names]
    proto = with_outputs(session.proto, [tap.output[0] for tap in taps], [*session.proto.graph.node, *taps])
    front, examples = Session(proto, session.inputs), schema.examples(16)

    def seen(point: Array) -> Array:
        tensors = front.run(front.feed(np.tile(point, (session.fixed_rows or 1, 1))))
        return np.concatenate([[], *(tensor.ravel() for tensor in tensors if tensor.dtype.kind == "f")])

    slopes, base = np.zeros(len(schema)), examples[0]
    before = seen(base)
    for column in np.flatnonzero(~schema.has_levels):
        point, others = base.copy(), examples[examples[:, column] != base[column], column]
        point[column] = others[0] if len(others) else base[column] + 1
        # A value that the graph refuses, such as a code that an encoder never saw, shows no arithmetic.
        with suppress(Exception):
            after = seen(point)
            is_same = np.isclose(after, point[column], rtol=RELATIVE_ERROR, atol=0)
            # A whole number here is the output of an earlier step, such as the index of a bin.
            is_computed = (after != before) & np.isfinite(after) & ~is_same & (after != np.rint(after))
            if is_computed.any():
                slopes[column] = np.sign((after - before)[is_computed][0] * (point - base)[column])
    return slopes


def _with_moved_levels(session: Session, schema: Schema, sides: list[int]) -> list[Session]:
    """Return a session for each side, whose trees see scaled levels moved by their rounding error.

    A level's index, or a bin's, lies on a threshold where a split falls between its two neighbors. Once it is
    scaled, rounding picks the side, and no small move of the inputs shows that. Without such levels there are
    no sessions.
    """
    points, errors = schema.examples(64), {}
    nearby = points + 1e-4 * (schema.unit + np.abs(points) / 100) * ~schema.has_levels
    fed = {value.name for value in real_inputs(session.proto.graph)}
    for name in {node.input[0] for node in nodes_of(session.proto, *ENSEMBLES)} - fed:
        # A graph that refuses these points, or has no row for each, shows no levels.
        with suppress(Exception):
            table, beside = map(session.tapped(name).table, (points, nearby))
            is_level = ((table == beside).mean(0) > 0.9) & (np.abs(table - np.rint(table)) > 0).any(0)
            if is_level.any():
                size = np.fmax.reduce(np.abs(table), initial=0)
                errors[name] = (2 * RELATIVE_ERROR * size * is_level).astype(table.dtype)
    sessions = []
    for side in sides if errors else ():
        proto = copy.deepcopy(session.proto)
        moved = {name: insert_node(proto, "Add", name, side * error) for name, error in errors.items()}
        for node in nodes_of(proto, *ENSEMBLES):
            node.input[0] = moved.get(node.input[0], node.input[0])
        sessions.append(Session(proto, session.inputs, session.fixed_rows))
    return sessions


def _with_real_inputs(session: Session, is_computed: Mask) -> Session:
    """Return a session that takes fractions in place of scaled integers, if the graph allows."""
    whole = [
        bound.dtype.kind != "f" and is_computed[[part.column for part in bound.parts]].all()
        for bound in session.inputs
    ]
    if not any(whole):
        return session
    proto, inputs = copy.deepcopy(session.proto), list(map(copy.copy, session.inputs))
    for value, bound, is_whole in zip(proto.graph.input, inputs, whole, strict=True):
        if is_whole:
            value.type.tensor_type.elem_type, bound.dtype = TensorProto.FLOAT, np.dtype(np.float32)
    try:
        return Session(proto, inputs, session.fixed_rows)
    except InputError:
        return session
