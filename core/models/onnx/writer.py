"""Write an ONNX file, operator by operator. Every graph that the project builds is written here."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper

from core.errors import require
from core.models.onnx.graph import MAX_OPERATORS

# The name of the graph's one input, which is a matrix with a row for each applicant.
INPUT = "features"
ML = "ai.onnx.ml"
# The type of a ZipMap's result: for each row, a score for each class by its name.
CLASS_SCORES = helper.make_sequence_type_proto(
    helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
)


class GraphWriter:
    """A graph under construction, whose input has `width` columns of float32.

    Its operator sets are old enough for lenders' own runtimes, since they may download the file.
    """

    precision: int = TensorProto.FLOAT
    # The type that constants are converted to. With None, each keeps its own.
    constant_type: DTypeLike | None = np.float32
    opsets: Mapping[str, int] = {"": 17, ML: 1}
    ir_version = 8

    def __init__(self, width: int) -> None:
        self.width = width
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._known: dict[object, str] = {}

    def add(self, operator: str, *operands: Any, domain: str = "", **attributes: Any) -> str:
        """Add an operator, and return the name of its result. An operand is such a name, or a constant."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        node = helper.make_node(operator, names, [], domain=domain, **attributes)
        key = node.SerializeToString()
        if key not in self._known:
            too_large = f"The model needs more than {MAX_OPERATORS:,} operators."
            require(len(self._nodes) + 1 < MAX_OPERATORS, "file_id", too_large)
            self._known[key] = f"{operator.lower()}_{len(self._nodes)}"
            node.output.append(self._known[key])
            self._nodes.append(node)
        return self._known[key]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, self.constant_type)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._known:
            self._known[key] = f"constant_{len(self._constants)}"
            self._constants.append(numpy_helper.from_array(array, self._known[key]))
        return self._known[key]

    def table_type(self, columns: int) -> TypeProto:
        """Return the type of a table of numbers with a row for each applicant."""
        return helper.make_tensor_type_proto(self.precision, ["rows", columns])

    def file(self, result: str, output: str, kind: TypeProto, **metadata: str) -> bytes:
        """Return the finished file. Its one output is the tensor `result`, of this kind, named `output`."""
        graph = helper.make_graph(
            self._nodes,
            "model",
            [helper.make_value_info(INPUT, self.table_type(self.width))],
            [helper.make_value_info(output, kind)],
            self._constants,
        )
        # ONNX has no Identity for the result of a ZipMap, so the last node's result is renamed instead.
        if graph.node and graph.node[-1].output[0] == result:
            graph.node[-1].output[0] = output
        else:
            graph.node.append(helper.make_node("Identity", [result], [output]))
        domains = sorted({node.domain for node in graph.node})
        opsets = [helper.make_opsetid(domain, self.opsets[domain]) for domain in domains]
        model = helper.make_model(
            graph, ir_version=self.ir_version, opset_imports=opsets, producer_name="entropic-trex"
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()
