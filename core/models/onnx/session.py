"""Run a graph in onnxruntime, with one thread."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import ModelProto, helper

from core.arrays import Array
from core.errors import InputError
from core.models.onnx.graph import with_outputs
from core.models.onnx.inputs import Feed, Input

# One run takes at most this many rows, so that its layers stay in the processor's cache and memory is
# bounded.
BLOCK_ROWS = 1024


class Session:
    """A graph that is ready to run. With `fixed_rows`, every run is fed exactly that many rows."""

    def __init__(self, proto: ModelProto, inputs: Sequence[Input], fixed_rows: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # onnxruntime's log lines can quote the values that it was fed, so they are turned off.
        options.log_severity_level = 4
        self.proto, self.inputs, self.fixed_rows = proto, inputs, fixed_rows
        self._outputs = [value.name for value in proto.graph.output]
        try:
            self._session = onnxruntime.InferenceSession(
                proto.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # onnxruntime's errors share no base class.
            raise InputError("file_id", f"onnxruntime cannot load the model: {error}") from None

    def feed(self, points: Array) -> Feed:
        return {bound.name: bound.encode(points) for bound in self.inputs}

    def run(self, feed: Feed) -> list[NDArray[Any]]:
        return self._session.run(self._outputs, feed)

    def table(self, points: Array, singly: bool = False) -> NDArray[Any]:
        """Return the first output, with a row for each point. With `singly`, each point is run alone."""
        size = (1 if singly else self.fixed_rows) if self.fixed_rows else BLOCK_ROWS
        if len(points) > size:
            blocks = (points[start : start + size] for start in range(0, len(points), size))
            return np.concatenate([self.table(block, singly) for block in blocks])
        fed = np.resize(points, (self.fixed_rows, points.shape[1])) if self.fixed_rows else points
        feed = self.feed(fed)
        if singly and len(points) > 1:
            rows = ({name: values[i : i + 1] for name, values in feed.items()} for i in range(len(points)))
            return np.array([self.run(row)[0] for row in rows]).reshape(len(points), -1)
        return self.run(feed)[0].reshape(len(fed), -1)[: len(points)]

    def table_or_nan(self, points: Array, width: int, singly: bool = False) -> Array:
        """Like `table`, with a row of NaN for each point that the graph fails on.

        Some operators fail on a value, such as an unseen category, and that must not cost the other rows
        their scores.
        """
        try:
            return self.table(points, singly).astype(float)
        except Exception:
            if len(points) == 1:
                return np.full((1, width), np.nan)
            return np.concatenate(
                [self.table_or_nan(half, width, singly) for half in np.array_split(points, 2)]
            )

    def tapped(self, name: str) -> "Session":
        """Return a session for the part of the graph that computes one of its inner tensors."""
        tap = helper.make_node("Identity", [name], [f"tap {name}"])
        proto = with_outputs(self.proto, tap.output, [*self.proto.graph.node, tap])
        return Session(proto, self.inputs, self.fixed_rows)
