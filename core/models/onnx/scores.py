"""Work out how a file gives its scores: which tensor holds them, on what scale, and for which classes."""

import copy
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto
from scipy.special import expit, softmax

from core.answers import FILE_NO_LONGER_ACCEPTED, Notice
from core.arrays import Array
from core.decision import Decision
from core.errors import InputError, require
from core.features.feature import level_key
from core.features.schema import Schema
from core.models.onnx.classes import Classes, ScoredClasses, class_columns, column_order, named_or_numbered
from core.models.onnx.editing import class_count, origin
from core.models.onnx.graph import Output, attributes, class_labels, with_any_batch, with_outputs
from core.models.onnx.inputs import bind
from core.models.onnx.outputs import (
    column_classes,
    common_table,
    in_declared_form,
    label_output,
    score_outputs,
    without_hidden_layers,
)
from core.models.onnx.repairs import convert_to_float32, mixes_precisions, repair, svm_margins
from core.models.onnx.session import Session
from core.models.onnx.validation import (
    PROBABILITY_SLACK,
    are_probabilities,
    check_output_kind,
    check_rows_are_independent,
    first_run,
)

# The function that turns the output's columns into probabilities.
Link = Literal["identity", "sigmoid", "softmax"]

EXAMPLE_ROWS = 256


@dataclass(frozen=True)
class Scores:
    """A graph with one output, and the steps that turn that output into the lender's score."""

    session: Session
    width: int
    link: Link
    # The columns whose probabilities add up to the score, or the one with the points.
    columns: Sequence[int]
    # True if there are two classes, and the column scores the other one than the lender's score does.
    is_complement: bool
    notices: Sequence[Notice] = ()
    # The file's classes, as far as they are known.
    classes: Classes = ()
    # True if `core.models.formats` built the graph from a library's own file.
    is_native: bool = False
    # This says what the score means. Its cutoff plays no part here.
    decision: Decision = field(default_factory=lambda: Decision(0.5))

    def values(self, points: Array, singly: bool = False) -> Array:
        """Return the score at each of `[n, F]` points, or NaN where the graph gives none.

        `singly` is as in `Session.table`.
        """
        with np.errstate(all="ignore"):
            table = self.session.table_or_nan(points, self.width, singly)
            table = softmax(table, axis=1) if self.link == "softmax" else table
            scores = table[:, self.columns[0]] if len(self.columns) == 1 else table[:, self.columns].sum(1)
            if self.decision.points:
                return np.where(np.isfinite(scores), scores, np.nan)
            scores = expit(scores) if self.link == "sigmoid" else scores
            scores = 1 - scores if self.is_complement else scores
            if self.link == "sigmoid" or (
                scores.item(scores.argmin()) >= 0 and scores.item(scores.argmax()) <= 1
            ):
                return scores
            return np.where(np.abs(scores - 0.5) <= 0.5 + PROBABILITY_SLACK, scores.clip(0, 1), np.nan)

    def probability(self, points: Array) -> Array:
        """Return the probability of the favorable outcome. For points, it follows from their odds."""
        return self.decision.probability(self.values(points))

    def logits(self, points: Array) -> Array:
        return self.decision.logit(self.values(points))


def read_scores(proto: ModelProto, schema: Schema, scored: ScoredClasses, output: Output) -> Scores:
    """Read a file as the library that trained it would score, or refuse it. This edits `proto`."""
    examples = schema.examples(EXAMPLE_ROWS)
    notices = repair(proto, output)
    named = class_labels(proto.graph)
    names = score_outputs(proto.graph, output)
    if whole := common_table(proto, names):
        named = column_classes(names, named)
        names = [whole]
    margins = svm_margins(proto, names[0]) if _is_sklearn(proto) and output == "logit" else None
    name, *others = [margins] if margins else _fitting_outputs(proto, schema, examples, names, output)
    if others:
        notices.append(_several_outputs(name, others))

    session = _open(proto, schema, in_declared_form(proto, name, output))
    table = first_run(session, schema, examples)
    check_rows_are_independent(session, examples, table)
    check_output_kind(table, output)
    _check_not_pairwise(session.proto)

    width = table.shape[1]
    if output == "points":
        return Scores(_with_any_batch(session, examples, table), 1, "identity", [0], False, notices)
    is_margin = output == "logit" and _is_sklearn(proto) and _has_one_margin(table)
    labels = None if margins else _predicted_labels(proto, schema, examples, name)
    classes = column_order(named, table, labels)
    is_known = {*map(level_key, scored.labels)} <= {*map(level_key, classes)}
    # Where only the label output knows the classes, a column's number is accepted too.
    if len(named) != len(classes) and not is_known and all(str(label).isdecimal() for label in scored.labels):
        classes = range(len(classes))
    columns = class_columns(scored, classes)

    session = _with_any_batch(session, examples, table)
    if width == 1 or is_margin:
        link: Link = "sigmoid" if output == "logit" else "identity"
        return Scores(session, width, link, [width - 1], columns == [0], notices, classes)
    return Scores(
        session, width, "softmax" if output == "logit" else "identity", columns, False, notices, classes
    )


def read_native_scores(proto: ModelProto, schema: Schema, scored: ScoredClasses, output: Output) -> Scores:
    """Read a graph that `core.models.formats` has built. It has one output, and lists its classes."""
    classes = json.loads({entry.key: entry.value for entry in proto.metadata_props}["classes"])
    session = _open(proto, schema, proto.graph.output[0].name)
    table = first_run(session, schema, schema.examples(EXAMPLE_ROWS))
    require(np.isfinite(table).any(), "features", "The model gives no score within the features' ranges.")
    columns = [0] if output == "points" else class_columns(scored, classes)
    return Scores(session, table.shape[1], "identity", columns, False, classes=classes, is_native=True)


def read_stored_scores(proto: ModelProto, schema: Schema, scored: ScoredClasses, output: Output) -> Scores:
    """Read a registered file. One that `read_scores` refuses is taken at face value, with a warning."""
    untouched = copy.deepcopy(proto)
    try:
        return read_scores(proto, schema, scored, output)
    except InputError as error:
        message = f"This file would not be accepted now, and its scores may be wrong. {error}"
    return _read_literally(untouched, schema, scored, output, Notice(FILE_NO_LONGER_ACCEPTED, message))


def _read_literally(
    proto: ModelProto, schema: Schema, scored: ScoredClasses, output: Output, notice: Notice
) -> Scores:
    """Take a file's likeliest output at face value, with no repair. Every stored model can be read so."""
    examples = schema.examples(EXAMPLE_ROWS)
    session = _open(proto, schema, score_outputs(proto.graph, output)[0])
    table = first_run(session, schema, examples)
    check_output_kind(table, output)
    width = table.shape[1]
    (index,) = class_columns(scored, named_or_numbered(class_labels(proto.graph), width))
    session = _with_any_batch(session, examples, table)
    if width == 1:
        return Scores(session, 1, "sigmoid" if output == "logit" else "identity", [0], index == 0, [notice])
    return Scores(session, width, "softmax" if output == "logit" else "identity", [index], False, [notice])


def _is_sklearn(proto: ModelProto) -> bool:
    return proto.producer_name == "skl2onnx"


def _open(proto: ModelProto, schema: Schema, name: str) -> Session:
    """Return a session for the part of the graph that computes one tensor."""
    inputs = bind(proto.graph, schema)
    part = with_outputs(proto, [name])
    try:
        return Session(part, inputs, max(bound.fixed_rows for bound in inputs))
    except InputError:
        if not mixes_precisions(part):
            raise
    convert_to_float32(part)
    return _open(part, schema, name)


def _fitting_outputs(
    proto: ModelProto, schema: Schema, examples: Array, names: list[str], output: Output
) -> list[str]:
    """Return the outputs whose values can be of the kind that `output` names. The first is the one to use."""
    if len(names) == 1:
        return names
    names, fitting = without_hidden_layers(proto, names), []
    for name in names:
        with suppress(Exception):  # An output that has no row per applicant holds no scores.
            table = _open(proto, schema, name).table(examples).astype(float)
            if are_probabilities(table) == (output == "probability") and (table != table[0]).any():
                fitting.append(name)
    return fitting or names[:1]


def _several_outputs(used: str, others: Sequence[str]) -> Notice:
    return Notice(
        "several_outputs",
        f"The scores are read from the output '{used}', though they could also be in: {', '.join(others)}. "
        "Give checks to confirm that, or export the one output.",
    )


def _check_not_pairwise(scoring: ModelProto) -> None:
    last = origin(scoring, scoring.graph.output[0].name)
    require(
        last.op_type != "SVMClassifier" or class_count(last) < 3 or "prob_a" in attributes(last),
        "file_id",
        "The file scores each pair of classes, not each class. Fit the SVC with probability=True or "
        "decision_function_shape='ovr', and export it again.",
    )


def _has_one_margin(table: Array) -> bool:
    """Return whether two columns are `[−z, z]` or `[1 − z, z]`, as skl2onnx writes one decision value `z`."""
    finite = table[np.isfinite(table).all(1)]
    return table.shape[1] == 2 and any(
        np.allclose(total - finite[:, 0], finite[:, 1], rtol=1e-4, atol=1e-4) for total in (0, 1)
    )


def _predicted_labels(proto: ModelProto, schema: Schema, examples: Array, scores: str) -> NDArray[Any] | None:
    """Return the label that the file itself predicts for each example, if it has such an output."""
    if name := label_output(proto, scores):
        with suppress(Exception):  # Exporters write label outputs that cannot run, beside sound scores.
            return _open(proto, schema, name).table(examples).reshape(len(examples))
    return None


def _with_any_batch(session: Session, examples: Array, table: Array) -> Session:
    """Lift a file's fixed batch size and return the new session, if the scores stay the same."""
    if session.fixed_rows:
        with suppress(Exception):
            lifted = Session(with_any_batch(session.proto, session.fixed_rows), session.inputs)
            if np.allclose(lifted.table(examples), table, rtol=1e-4, atol=1e-5, equal_nan=True):
                return lifted
    return session
