"""Small ONNX graphs, written operator by operator."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FEATURES = [{"name": name, "min": 0, "max": 4} for name in "ab"]
WEIGHTS = {"w1": [[1, -2, 0.5], [0.3, 1, -1]], "b1": [0.1, 0.2, 0.3], "w2": [[1], [-1], [2]], "b2": [-1]}
# How Keras' exporters spell two dense layers.
DENSE = [("MatMul", "w1"), ("Add", "b1"), ("Relu",), ("MatMul", "w2"), ("Add", "b2"), ("Sigmoid",)]


def chain(steps, domain="", external=False):
    """A file that applies each operator to the output of the one before."""
    nodes = [
        helper.make_node(kind, [f"t{i}", *operands], [f"t{i + 1}"], domain=domain)
        for i, (kind, *operands) in enumerate(steps)
    ]
    tensors = [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in WEIGHTS.items()]
    if external:
        tensors[0].data_location = TensorProto.EXTERNAL
        tensors[0].external_data.add(key="location", value="weights.bin")
    source = helper.make_tensor_value_info("t0", TensorProto.FLOAT, ["unk__6", 2])
    result = helper.make_tensor_value_info(f"t{len(steps)}", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "chain", [source], [result], tensors)
    return helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 15)]
    ).SerializeToString()
