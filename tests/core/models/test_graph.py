"""Files that no exporter writes."""

import random
from contextlib import suppress

import numpy as np
import onnx
import pytest
from onnx import helper

from core.errors import InputError
from core.models.graph import MAX_OPERATORS, read_model
from core.models.model import Model
from core.schema import Schema
from tests.core.models.test_files import DENSE, FEATURES, chain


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
