"""Run a graph on example rows, and refuse it where its output cannot be an applicant's score."""

import numpy as np

from core.arrays import Array
from core.errors import require
from core.features.schema import Schema
from core.models.onnx.cuts import along
from core.models.onnx.graph import Output
from core.models.onnx.session import Session

# Rounding in float32 may carry a probability this far past 0 or 1, or a sum of probabilities this far from 1.
PROBABILITY_SLACK = 1e-3


def first_run(session: Session, schema: Schema, examples: Array) -> Array:
    """Score the examples.

    If that fails on some level, such as one that an encoder never saw, name the level.
    """
    try:
        return session.table(examples).astype(float)
    except Exception:
        working = next((point for point in examples if _runs(session, point)), None)
        if working is not None:
            _check_levels(session, schema, working)
        _check_a_row_each(session, examples)
        raise


def _check_a_row_each(session: Session, examples: Array) -> None:
    rows = examples[: session.fixed_rows or None]
    require(
        session.run(session.feed(rows))[0].size % len(rows) == 0,
        "file_id",
        "The model does not give a score for each row. skl2onnx writes such a file for bagging of estimators "
        "without predict_proba: export that with raw_scores, and set output to 'logit'.",
    )


def _runs(session: Session, point: Array) -> bool:
    return not np.isnan(session.table_or_nan(point[None], 1)).all()


def _check_levels(session: Session, schema: Schema, working: Array) -> None:
    for column, feature in enumerate(schema.features):
        points = along(working, column, np.arange(len(feature.values), dtype=float))
        unknown = [str(v) for v, row in zip(feature.values, points, strict=True) if not _runs(session, row)]
        message = f"The file does not know these levels of '{feature.name}': {', '.join(unknown)}."
        require(not unknown, f"features.{column}.values", message)


def check_rows_are_independent(session: Session, examples: Array, table: Array) -> None:
    """Refuse a graph whose score for a row changes when other rows of the batch are replaced."""
    mixed = examples.copy()
    mixed[1::2] = examples[0]
    require(
        np.allclose(session.table(mixed)[::2], table[::2], rtol=1e-4, atol=1e-5, equal_nan=True),
        "file_id",
        "A row's score is random, or depends on the other rows of the batch. For a network, call eval() "
        "before the export, let batch normalization keep running statistics, and take the softmax over the "
        "classes.",
    )


def check_output_kind(table: Array, output: Output) -> None:
    """Refuse scores that are not what `output` says they are."""
    finite = table[np.isfinite(table).all(1)]
    require(finite.size, "file_id", "The model gives no finite score within the features' ranges.")
    if output == "points":
        require(
            table.shape[1] == 1, "output", "The model gives a score for each class, not one number of points."
        )
    elif output == "logit":
        require(
            table.shape[1] == 1 or not are_probabilities(table),
            "output",
            "The model gives probabilities, not logits. Set output to 'probability'.",
        )
    else:
        fault = "its columns do not sum to 1" if _in_range(finite) else "it leaves the range from 0 to 1"
        require(
            are_probabilities(table),
            "output",
            f"The model's output is not a probability: {fault}. "
            "If it is a logit, set output to 'logit', and if it is points, to 'points'.",
        )


def are_probabilities(table: Array) -> bool:
    """Return whether the finite rows lie between 0 and 1 and, with several columns, sum to 1."""
    finite = table[np.isfinite(table).all(1)]
    sums_to_one = (np.abs(finite.sum(1) - 1) <= PROBABILITY_SLACK).all()
    return _in_range(finite) and bool(table.shape[1] == 1 or sums_to_one)


def _in_range(table: Array) -> bool:
    return bool((np.abs(table - 0.5) <= 0.5 + PROBABILITY_SLACK).all())
