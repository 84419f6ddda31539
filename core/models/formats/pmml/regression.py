"""Convert a PMML `RegressionModel`, which turns a linear formula for each class into probabilities."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial, reduce
from xml.etree.ElementTree import Element

import numpy as np
from onnx import TensorProto

from core.errors import require
from core.models.formats.builder import GraphBuilder
from core.models.formats.piecewise import Piecewise, bin_of, constant
from core.models.formats.pmml.document import children, number, unsupported
from core.models.formats.pmml.expressions import Interpreter
from core.models.formats.sums import Term, add_sum, as_tensor, has_thresholds, is_steps

# The methods that turn one formula into one class's probability.
LINKS = ("logit", "probit", "cloglog", "loglog", "cauchit")


def class_labels(model: Element) -> list[str]:
    """Return the classes. A regression with a link, such as logit, gives the probability of the class 1."""
    if model.get("functionName") == "regression":
        return ["0", "1"]
    return [table.attrib["targetCategory"] for table in model.findall("RegressionTable")]


def add_regression(interpreter: Interpreter) -> str:
    """Add the probabilities to the interpreter's graph, and return their tensor's name."""
    model, graph = interpreter.document.model, interpreter.graph
    tables, method = model.findall("RegressionTable"), model.get("normalizationMethod", "none")
    if model.get("functionName") == "regression":
        require(
            method in (*LINKS, "softmax"),
            "file_id",
            f"A RegressionModel with functionName regression and normalizationMethod {method} is not "
            "supported, because it gives no probability.",
        )
        require(len(tables) == 1, "file_id", "A regression has exactly one RegressionTable.")
        for target in model.findall("Targets/Target"):
            if number(target, "rescaleFactor", 1) != 1 or number(target, "rescaleConstant", 0):
                raise unsupported("a Target that rescales a probability")
        link = "logit" if method == "softmax" else method
        chance = _add_link(graph, link, _add_formulas(interpreter, tables))
        for target in model.findall("Targets/Target[@min]") + model.findall("Targets/Target[@max]"):
            chance = graph.add("Clip", chance, number(target, "min", 0), number(target, "max", 1))
        probabilities = graph.two_classes(chance)
    elif len(tables) > 1 and method == "softmax":
        probabilities = graph.add("Softmax", _add_formulas(interpreter, tables))
    elif len(tables) > 1 and method == "simplemax":
        values = _add_formulas(interpreter, tables)
        probabilities = graph.add("Div", values, graph.add("ReduceSum", values, np.array([1], np.int64)))
    elif len(tables) == 2 and method in (*LINKS, "none"):
        column = _formula_column(tables)
        values = _add_formulas(interpreter, [tables[column]])
        probabilities = graph.two_classes(_add_link(graph, method, values), column)
    else:
        raise unsupported(f"the normalizationMethod {method} with {len(tables)} classes")
    return _with_rejections(interpreter, probabilities)


def is_logistic(model: Element) -> bool:
    """Return whether one formula gives the log-odds of the model's two classes."""
    is_limited = any({"min", "max"} & target.attrib.keys() for target in model.findall("Targets/Target"))
    return model.get("normalizationMethod") == "logit" and not is_limited


def add_scaled_log_odds(interpreter: Interpreter, column: int, factor: float, offset: float) -> str:
    """Add `offset` plus `factor` times the log-odds of the class in `column`, for a logistic model.

    The result is a plain sum, which the solvers search far better than a logarithm of a probability.
    """
    tables = interpreter.document.model.findall("RegressionTable")
    own, table = (1, tables[0]) if len(tables) == 1 else (at := _formula_column(tables), tables[at])
    points = _add_formulas(interpreter, [table], factor if own == column else -factor, offset)
    return _with_rejections(interpreter, points)


def _formula_column(tables: list[Element]) -> int:
    """Return which of two tables holds the formula. It should be the first, but some exporters swap them."""
    return int(not children(tables[0]) and bool(children(tables[1])))


def _with_rejections(interpreter: Interpreter, scores: str) -> str:
    """Take the score from rows with an invalid input. This comes last, so that the sum stays linear."""
    for rejected in interpreter.rejections:
        gaps = as_tensor(interpreter.graph, interpreter.choose(rejected, None, 0.0))
        scores = interpreter.graph.add("Add", scores, gaps)
    return scores


def _add_formulas(
    interpreter: Interpreter, tables: list[Element], factor: float = 1, offset: float = 0
) -> str:
    weights: dict[Piecewise, list[float]] = defaultdict(lambda: [0.0] * len(tables))
    for column, table in enumerate(tables):
        for value, coefficient in _terms(interpreter, table):
            weights[value][column] += factor * coefficient
            for use in interpreter.uses_of(value):
                use.largest_coefficient = max(use.largest_coefficient, abs(coefficient))
    terms = [Term(*term) for term in weights.items()]
    is_binned = any(is_steps(value) and has_thresholds(value) for value in weights)
    while is_binned and interpreter.rejections:
        # As in a scorecard, an invalid row reaches a leaf without a value.
        terms.append(Term(interpreter.choose(interpreter.rejections.pop(), None, 0.0), [1.0] * len(tables)))
    intercepts = [offset + factor * number(table, "intercept") for table in tables]
    return add_sum(interpreter.graph, terms, intercepts, is_binned)


def _terms(interpreter: Interpreter, table: Element) -> Iterator[tuple[Piecewise, float]]:
    """Yield each value of a formula with its coefficient. All levels of a field make one value."""
    by_field: dict[str, dict[float | str, float]] = defaultdict(lambda: defaultdict(float))
    for term in children(table):
        coefficient = number(term, "coefficient")
        if term.tag == "NumericPredictor":
            value, exponent = interpreter.field(term.attrib["name"]), number(term, "exponent", 1)
            yield (value if exponent == 1 else interpreter.arithmetic("pow", value, exponent)), coefficient
        elif term.tag == "PredictorTerm":
            factors = map(interpreter.expression, children(term))
            yield reduce(partial(interpreter.arithmetic, "*"), factors), coefficient
        elif term.tag == "CategoricalPredictor":
            by_field[term.attrib["name"]][constant(term.attrib["value"])] += coefficient
        else:
            raise unsupported(f"{term.tag} in a RegressionTable")
    # A missing level adds nothing in a `RegressionModel`, and leaves a `GeneralRegressionModel` no score.
    if_missing = 0.0 if interpreter.document.model.tag == "RegressionModel" else None
    for name, coefficients in by_field.items():
        bins = [(bin_of(level), coefficient) for level, coefficient in coefficients.items()]
        yield interpreter.lookup(interpreter.field(name), bins, 0.0, if_missing), 1.0


def _add_link(graph: GraphBuilder, method: str, values: str) -> str:
    add = graph.add

    def in_float32(operator: str, operand: str) -> str:
        """Apply Erf or Atan, which onnxruntime has for float32 only. The result is good to 1e-7."""
        return add("Cast", add(operator, add("Cast", operand, to=TensorProto.FLOAT)), to=TensorProto.DOUBLE)

    match method:
        case "logit":
            return add("Sigmoid", values)
        case "probit":
            return add("Add", add("Mul", in_float32("Erf", add("Div", values, math.sqrt(2))), 0.5), 0.5)
        case "cauchit":
            return add("Add", add("Div", in_float32("Atan", values), math.pi), 0.5)
        case "cloglog":
            return add("Sub", 1.0, add("Exp", add("Neg", add("Exp", values))))
        case "loglog":
            return add("Exp", add("Neg", add("Exp", add("Neg", values))))
    return add("Clip", values, 0.0, 1.0)
