"""ONNX networks with known weights."""

from itertools import pairwise

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from core import Model, Schema
from core.models.onnx.inputs import matrix


def dense(layers):
    """A ReLU network from `(weight, bias)` pairs, ending in one sigmoid."""
    nodes, weights, last = [], [], "input"
    for index, (weight, bias) in enumerate(layers):
        for name, values in ((f"w{index}", weight), (f"b{index}", bias)):
            weights.append(numpy_helper.from_array(np.asarray(values, dtype=np.float32), name))
        activation = "Sigmoid" if index == len(layers) - 1 else "Relu"
        nodes.append(helper.make_node("Gemm", [last, f"w{index}", f"b{index}"], [f"z{index}"]))
        nodes.append(helper.make_node(activation, [f"z{index}"], [last := f"a{index}"]))
    ends = [("input", len(layers[0][0])), (last, 1)]
    inputs, outputs = ([helper.make_tensor_value_info(n, TensorProto.FLOAT, [None, w])] for n, w in ends)
    graph = helper.make_graph(nodes, "dense", inputs, outputs, weights)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9
    ).SerializeToString()


def linear(features, weights, bias, cutoff=0.5, rules=()):
    content = dense([(np.array(weights, dtype=float)[:, None], [bias])])
    return Model(content, Schema.from_json(features, rules), "1", cutoff)


def unit_features(count):
    return [{"name": f"x{index}", "min": 0, "max": 1} for index in range(count)]


def random_network(schema, seed, hidden=(24, 24), wobble=0):
    """Its logits have a spread of 2.5 around −1 over the ranges. `wobble` numbers a retrain-like copy."""
    random, noise = np.random.default_rng(seed), np.random.default_rng([seed, wobble])
    values, layers = matrix(schema, schema.examples(500)).clip(-1e6, 1e6), []
    for inputs, outputs in pairwise([values.shape[1], *hidden, 1]):
        weight = random.normal(size=(inputs, outputs)) + 0.15 * bool(wobble) * noise.normal(
            size=(inputs, outputs)
        )
        weight /= np.maximum(values.std(0), 0.1)[:, None]
        spread, middle = (2.5, -1) if outputs == 1 else (1, 0.7)
        weight *= spread / (values @ weight).std(0)
        layers.append((weight, middle - (values @ weight).mean(0)))
        values = np.maximum(values @ weight + layers[-1][1], 0)
    return dense(layers)


def network_model(features, seed=0, rules=(), cutoff=0.5):
    schema = Schema.from_json(features, rules)
    return Model(random_network(schema, seed), schema, "1", cutoff)


def with_variants(model, count, seed=0):
    retrains = [random_network(model.schema, seed, wobble=number) for number in range(1, count)]
    return [(model, 1.0), *((Model(content, model.schema, "1", model.cutoff), 1.0) for content in retrains)]


def declined(model, count, seed=5):
    points = model.schema.examples(20 * count, seed)
    return [model.schema.row(point) for point in points[model.probability(points) < model.cutoff][:count]]
