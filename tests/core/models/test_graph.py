"""Files that no exporter writes."""

import random
from contextlib import suppress

import numpy as np
import onnx
import pytest
from onnx import helper

from core.errors import InputError
from core.features.schema import Schema
from core.models.model import Model
from core.models.onnx.graph import MAX_OPERATORS, read_model
from tests.core.models.graphs import DENSE, FEATURES, chain


def nested_functions(depth, calls=2, innermost="Relu"):
    """Each function calls the one below it `calls` times."""
    proto = onnx.load_model_from_string(chain([(f"f{depth}",), *DENSE]))
    proto.graph.node[0].domain = "own"
    proto.opset_import.append(helper.make_opsetid("own", 1))
    for level in range(depth + 1):
        kind = f"f{level - 1}" if level else innermost
        domain = "" if kind == "Relu" else "own"
        nodes = [helper.make_node(kind, [f"v{i}"], [f"v{i + 1}"], domain=domain) for i in range(calls)]
        function = helper.make_function("own", f"f{level}", ["v0"], [f"v{calls}"], nodes, proto.opset_import)
        proto.functions.append(function)
    return proto.SerializeToString()


def test_functions_are_expanded():
    assert len(read_model(nested_functions(3)).graph.node) == 2**4 + len(DENSE)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: chain([("Relu",)] * (MAX_OPERATORS + 1)), "more than 50,000 operators"),
        (lambda: nested_functions(40), "more than 50,000 operators"),
        (lambda: nested_functions(2, innermost="f2"), "call each other"),
        (lambda: nested_functions(2000, calls=1), "too deeply"),
    ],
    ids=["long", "doubling", "circular", "deep"],
)
def test_a_graph_past_the_limit_is_refused_before_it_is_built(make, cause):
    with pytest.raises(InputError, match=cause):
        read_model(make())


def tree(operator, last):
    """The links of three splits in a row. The third leads on to `last`, where 3 stands for a leaf."""
    if operator == "TreeEnsemble":
        nodes = {"nodes_truenodeids": [0, 0, 0], "nodes_trueleafs": [1, 1, 1], "tree_roots": [0]}
        nodes |= {"nodes_falsenodeids": [1, 2, last % 3], "nodes_falseleafs": [0, 0, int(last == 3)]}
    else:
        nodes = {"nodes_truenodeids": [3, 3, 3, 0], "nodes_falsenodeids": [1, 2, last, 0]}
        nodes |= {"nodes_treeids": [0] * 4, "nodes_nodeids": range(4)}
        nodes |= {"nodes_modes": [*["BRANCH_LEQ"] * 3, "LEAF"]}
    node = helper.make_node(operator, ["x"], ["y"], domain="ai.onnx.ml", **nodes)
    return helper.make_model(helper.make_graph([node], "tree", [], []))


@pytest.mark.parametrize("operator", ["TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble"])
def test_a_tree_that_leads_in_a_circle_is_refused_without_a_run(operator):
    sound = tree(operator, last=3)
    assert read_model(sound.SerializeToString()) == sound
    for last in (0, 1, 2):
        with pytest.raises(InputError, match="in a circle"):
            read_model(tree(operator, last).SerializeToString())
    sound.graph.node[0].attribute[0].ints.pop()
    with pytest.raises(InputError, match="do not fit together"):
        read_model(sound.SerializeToString())


@pytest.mark.parametrize(("scanned", "inner"), [("t0", "Relu"), ("w1", "Loop"), ("w1", "Scan")])
def test_a_scan_over_the_input_or_around_another_loop_is_refused(scanned, inner):
    proto = onnx.load_model_from_string(chain(DENSE))
    body = helper.make_graph([helper.make_node(inner, ["w1"], ["out"])], "body", [], [])
    proto.graph.node.append(helper.make_node("Scan", ["t0", scanned], ["s"], body=body, num_scan_inputs=1))
    with pytest.raises(InputError, match="Scan cannot run here"):
        read_model(proto.SerializeToString())


def test_an_output_that_is_its_own_input_is_refused():
    proto = onnx.load_model_from_string(chain([*DENSE, ("Identity",)]))
    proto.graph.node[-1].input[0] = proto.graph.output[0].name
    with pytest.raises(InputError, match="cannot load"):
        Model(proto.SerializeToString(), Schema.from_json(FEATURES), "1")


def test_a_damaged_file_is_refused_or_gives_probabilities():
    chance, schema, loaded = random.Random(0), Schema.from_json(FEATURES), 0
    for _ in range(300):
        content = bytearray(chain(DENSE))
        content[chance.randrange(len(content))] = chance.randrange(256)
        with suppress(InputError):
            scores = Model(bytes(content), schema, "1").probability(schema.examples(8))
            assert (np.isnan(scores) | ((scores >= 0) & (scores <= 1))).all()
            loaded += 1
    assert 0 < loaded < 300
