"""Evaluate PMML's predicates and expressions to piecewise values."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from core.errors import InputError, require
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.piecewise import (
    Cases,
    Combiner,
    Constant,
    Interval,
    Leaf,
    Piecewise,
    StepFunction,
    bin_of,
    constant,
    leaves,
    parts,
)
from core.models.formats.pmml.document import (
    Document,
    array_items,
    children,
    interval,
    number,
    optional,
    unsupported,
)
from core.models.formats.pmml.inputs import Use, declared, prepare
from core.models.formats.pmml.text import TEXT_FUNCTIONS, apply_to_text, keeps_numbers
from core.models.formats.sums import as_tensor, is_steps

# The numbers for which `value OPERATOR limit` holds.
ORDERINGS: dict[str, Callable[[float], Interval]] = {
    "lessThan": lambda limit: Interval(high=limit, high_is_open=True),
    "lessOrEqual": lambda limit: Interval(high=limit),
    "greaterThan": lambda limit: Interval(low=limit, low_is_open=True),
    "greaterOrEqual": lambda limit: Interval(low=limit),
}
COMPARISONS = ("equal", "notEqual", *ORDERINGS)
# Three-valued logic, in which None is unknown.
CONNECTIVES: dict[str, Callable[[Leaf, Leaf], Leaf]] = {
    "and": lambda a, b: 0.0 if 0 in (a, b) else None if None in (a, b) else 1.0,
    "or": lambda a, b: 1.0 if a or b else None if None in (a, b) else 0.0,
    "xor": lambda a, b: None if None in (a, b) else float(a != b),
    "surrogate": lambda a, b: b if a is None else a,
}
# Each function as numpy applies it to constants, and as an ONNX operator.
UNARY = {
    "ln": (np.log, "Log"),
    "exp": (np.exp, "Exp"),
    "sqrt": (np.sqrt, "Sqrt"),
    "abs": (np.abs, "Abs"),
    "floor": (np.floor, "Floor"),
    "ceil": (np.ceil, "Ceil"),
}
BINARY = {
    "+": (np.add, "Add"),
    "-": (np.subtract, "Sub"),
    "*": (np.multiply, "Mul"),
    "/": (np.divide, "Div"),
    "pow": (np.power, "Pow"),
}
# Stands for a value that is in no row of a table. XML cannot spell it.
UNLISTED = "\0"
# Functions that call each other could otherwise take any time.
MAX_EXPRESSIONS = 400_000


class Interpreter(Combiner):
    """An interpreter evaluates the elements of one document, given the value of each input.

    On the way it notes the `uses` of each input, and collects in `rejections` the conditions under which an
    input is invalid and the row has no score. With `is_trial`, a plain number stands in for every input,
    even for one of text.
    """

    def __init__(
        self, document: Document, graph: GraphBuilder, inputs: Mapping[str, Piecewise], is_trial: bool = False
    ) -> None:
        super().__init__()
        self._is_trial, self._expressions = is_trial, 0
        # The name and the arguments of each function that is being evaluated, with the innermost last.
        self._calls: list[tuple[str, dict[str, Piecewise]]] = []
        self.document, self.graph, self._inputs = document, graph, inputs
        self.uses: dict[str, Use] = defaultdict(Use)
        self.rejections: list[Piecewise] = []
        self._input_names = {value: name for name, value in inputs.items() if isinstance(value, Number)}
        self._fields: dict[str, Piecewise] = {}
        self._pending: list[str] = []

    def field(self, name: str) -> Piecewise:
        """Return the value of an input or a derived field."""
        if name in self._arguments:
            return self._arguments[name]
        if name in self._fields:
            return self._fields[name]
        if name in self._inputs:
            self.uses[name] = Use()
            self._fields[name], rejected = prepare(self.document.inputs[name], self._inputs[name], self)
            self.rejections += [] if rejected == 0 else [rejected]
        else:
            message = f"The PMML model reads '{name}', which is neither an active nor a derived field."
            require(name in self.document.derived, "file_id", message)
            require(name not in self._pending, "file_id", f"The derived field '{name}' depends on itself.")
            self._pending.append(name)
            self._calls.append(("", {}))
            self._fields[name] = self.expression(children(self.document.derived[name])[0])
            self._calls.pop()
            self._pending.pop()
        return self._fields[name]

    @property
    def _arguments(self) -> Mapping[str, Piecewise]:
        return self._calls[-1][1] if self._calls else {}

    def define(self, name: str, value: Piecewise) -> None:
        """Give a value to a field that is neither an input nor derived, such as the model's own score."""
        self._fields[name] = value

    def inputs_of(self, element: Element) -> list[str]:
        """Return the inputs that an element reads, directly or through derived fields."""
        names: dict[str, None] = {}
        pending = [element]
        while pending:
            for inner in pending.pop().iter():
                name = inner.get("name" if inner.tag.endswith("Predictor") else "field")
                if name and name not in names:
                    names[name] = None
                    pending += [self.document.derived[name]] if name in self.document.derived else []
        return [name for name in names if name in self.uses]

    def uses_of(self, value: Piecewise) -> list[Use]:
        """Return the uses of the inputs that a value passes on unchanged."""
        return [self.uses[self._input_names[leaf]] for leaf in leaves(value) if leaf in self._input_names]

    def lookup(
        self, value: Piecewise, bins: Sequence[tuple[Interval | str, Leaf]], other: Leaf, missing: Leaf = None
    ) -> Piecewise:
        """Return the result of the first bin that holds the value."""
        for use in self.uses_of(value):
            use.bins += [held for held, _ in bins]
            use.takes_missing |= missing is not None
            use.takes_other_levels |= other is not None and self.document.model.tag != "Scorecard"
        return self.binned(StepFunction(bins, other, missing), value)

    def _or_else(self, value: Piecewise, element: Element, attribute: str) -> Piecewise:
        """Return the value, with the element's attribute in place of a missing one."""
        if attribute in element.attrib:
            for name in self.inputs_of(element):
                self.uses[name].takes_missing = True
        return self.fill_missing(value, optional(element, attribute))

    def predicate(self, element: Element) -> Piecewise:
        """Return 1 where the predicate is true, 0 where it is false, and None where it is unknown."""
        if element.tag in ("True", "False"):
            return float(element.tag == "True")
        if element.tag == "CompoundPredicate":
            operator = element.attrib["booleanOperator"]
            if operator not in CONNECTIVES:
                raise unsupported(f"the booleanOperator {operator}")
            return self._connect(operator, [self.predicate(child) for child in children(element)])
        if element.tag not in ("SimplePredicate", "SimpleSetPredicate"):
            raise unsupported(f"{element.tag} as a predicate")
        name = element.attrib["field"]
        value = self.field(name)
        if element.tag == "SimpleSetPredicate":
            members = [constant(item) for item in array_items(children(element)[0])]
            return self._membership(element.attrib["booleanOperator"], value, members)
        operator = element.attrib["operator"]
        if operator in ("isMissing", "isNotMissing"):
            return self._presence(operator, value)
        limit = constant(element.attrib["value"])
        if operator in ORDERINGS and isinstance(limit, str):
            if ranked := self._ranked_levels(name):
                require(
                    limit in ranked, "file_id", f"'{name}' is compared with a value that it does not have."
                )
                value = self.binned(
                    StepFunction([(bin_of(v), float(i)) for i, v in enumerate(ranked)], None, None), value
                )
                limit = float(ranked.index(limit))
            else:
                limit = number(element, "value")
        return self._compare(operator, value, limit)

    def _ranked_levels(self, name: str) -> list[float | str]:
        """Return the values of an ordinal input, in their order."""
        given = self.document.inputs.get(name)
        is_ordinal = given and given.data.get("optype") == "ordinal"
        return [constant(text) for text in declared(given, "valid")] if given and is_ordinal else []

    def _connect(self, operator: str, truths: Sequence[Piecewise]) -> Piecewise:
        return reduce(partial(self.combine, CONNECTIVES[operator]), truths)

    def _presence(self, operator: str, value: Piecewise) -> Piecewise:
        for use in self.uses_of(value):
            use.takes_missing |= operator == "isMissing"
        return self.binned(
            StepFunction([], float(operator != "isMissing"), float(operator == "isMissing")), value
        )

    def _membership(self, operator: str, value: Piecewise, members: Sequence[float | str]) -> Piecewise:
        if operator not in ("isIn", "isNotIn", "equal", "notEqual"):
            raise unsupported(f"the operator {operator}")
        inside = float(operator in ("isIn", "equal"))
        for use in self.uses_of(value):
            use.takes_other_levels |= not inside
        return self.lookup(value, [(bin_of(member), inside) for member in members], 1 - inside)

    def _compare(self, operator: str, value: Piecewise, limit: float | str) -> Piecewise:
        if operator not in ORDERINGS:
            return self._membership(operator, value, [limit])
        if isinstance(limit, str):
            raise unsupported(f"{operator} on text")
        return self.lookup(value, [(ORDERINGS[operator](limit), 1.0)], 0.0)

    def expression(self, element: Element) -> Piecewise:
        self._expressions += 1
        require(self._expressions <= MAX_EXPRESSIONS, "file_id", "The model's formulas are too long.")
        match element.tag:
            case "Constant" if (element.text or "").strip() in self._arguments and not element.attrib:
                # SAS writes a function's parameter as a constant.
                return self._arguments[(element.text or "").strip()]
            case "Constant":
                is_missing = element.get("missing") == "true" or element.text == "NaN"
                return None if is_missing else constant((element.text or "").strip())
            case "FieldRef":
                return self._or_else(self.field(element.attrib["field"]), element, "mapMissingTo")
            case "NormDiscrete":
                bins = [(bin_of(constant(element.attrib["value"])), 1.0)]
                value = self.field(element.attrib["field"])
                return self.lookup(value, bins, 0.0, optional(element, "mapMissingTo"))
            case "Discretize":
                return self._discretize(element)
            case "MapValues":
                return self._map_values(element)
            case "NormContinuous":
                return self._or_else(self._interpolate(element), element, "mapMissingTo")
            case "Apply":
                result = self._or_else(self._apply(element), element, "mapMissingTo")
                return self._or_else(result, element, "defaultValue")
        raise unsupported(f"the expression {element.tag}")

    def _discretize(self, element: Element) -> Piecewise:
        bins = [
            (interval(children(held)[0]), constant(held.attrib["binValue"]))
            for held in element.findall("DiscretizeBin")
        ]
        value = self.field(element.attrib["field"])
        return self.lookup(value, bins, optional(element, "defaultValue"), optional(element, "mapMissingTo"))

    def _map_values(self, element: Element) -> Piecewise:
        if element.find("TableLocator") is not None:
            raise unsupported("a TableLocator")
        rows = [{c.tag: constant(c.text or "") for c in row} for row in element.findall("InlineTable/row")]
        pairs = element.findall("FieldColumnPair")
        # A column's name may have a namespace's prefix, which the tags have lost.
        columns = [pair.attrib["column"].rpartition(":")[2] for pair in pairs]
        output = element.attrib["outputColumn"].rpartition(":")[2]
        table = {tuple(row[column] for column in columns): row[output] for row in reversed(rows)}
        default, if_missing = optional(element, "defaultValue"), optional(element, "mapMissingTo")
        keys = []
        for pair, column in zip(pairs, columns, strict=True):
            value = self.field(pair.attrib["field"])
            bins = [(bin_of(row[column]), row[column]) for row in rows]
            for use in self.uses_of(value):
                use.bins += [held for held, _ in bins]
                use.takes_missing |= if_missing is not None
                use.takes_other_levels |= default is not None
            keys.append(self.binned(StepFunction(bins, UNLISTED, None), value))
        return self.combine(lambda *key: if_missing if None in key else table.get(key, default), *keys)

    def _interpolate(self, element: Element) -> Piecewise:
        """Evaluate a `NormContinuous`, which draws straight lines between its points."""
        knots = [(number(knot, "orig"), number(knot, "norm")) for knot in element.findall("LinearNorm")]
        ascends = len(knots) > 1 and all(a[0] < b[0] for a, b in pairwise(knots))
        require(ascends, "file_id", "A NormContinuous needs two or more points, in ascending order.")
        value = self.field(element.attrib["field"])
        tensor, add = as_tensor(self.graph, value), self.graph.add
        lines = [
            Number(add("Add", add("Mul", add("Div", add("Sub", tensor, x0), x1 - x0), y1 - y0), y0))
            for (x0, y0), (x1, y1) in pairwise(knots)
        ]
        outliers = element.get("outliers", "asIs")
        beyond: dict[str, tuple[Leaf, Leaf]] = {
            "asIs": (lines[0], lines[-1]),
            "asMissingValues": (None, None),
            "asExtremeValues": (knots[0][1], knots[-1][1]),
        }
        below, above = beyond[outliers]
        inner = [(Interval(a[0], b[0]), line) for (a, b), line in zip(pairwise(knots), lines, strict=True)]
        result = self.lookup(value, [*inner, (Interval(high=knots[0][0]), below)], above)
        return lines[0] if len(lines) == 1 and outliers == "asIs" else result

    def _apply(self, element: Element) -> Piecewise:
        function = element.attrib["function"]
        arguments = [self.expression(child) for child in children(element)]
        if function in self.document.functions:
            return self._call(function, arguments)
        if function in TEXT_FUNCTIONS:
            return self._respell(function, arguments[0], arguments[1:])
        if function in UNARY or function in BINARY:
            return self.arithmetic(function, *arguments)
        if function == "round":
            return self.arithmetic("floor", self.arithmetic("+", *arguments, 0.5))
        if function == "log10":
            return self.arithmetic("/", self.arithmetic("ln", *arguments), math.log(10))
        if function in ("min", "max"):
            return reduce(
                partial(self._extreme, "lessThan" if function == "min" else "greaterThan"), arguments
            )
        if function in ("and", "or"):
            return self._connect(function, arguments)
        if function in ("isMissing", "isNotMissing"):
            return self._presence(function, *arguments)
        if function == "not":
            return self._membership("equal", arguments[0], [0.0])
        if function in ("isIn", "isNotIn"):
            members = [member for member in arguments[1:] if isinstance(member, float | str)]
            if len(members) < len(arguments) - 1:
                raise unsupported(f"{function} with a list that is not constant")
            return self._membership(function, arguments[0], members)
        if function in COMPARISONS:
            return self._compare_values(function, *arguments)
        if function == "if":
            condition, if_true, if_false = (*arguments, None)[:3]
            return self.combine(
                lambda c, a, b: None if c is None else a if c else b, condition, if_true, if_false
            )
        raise unsupported(f"the function {function}")

    def _call(self, function: str, arguments: Sequence[Piecewise]) -> Piecewise:
        """Evaluate a function that the document defines itself."""
        *parameters, body = children(self.document.functions[function])
        message = f"The PMML function {function} takes {len(parameters)} arguments."
        require(len(parameters) == len(arguments), "file_id", message)
        is_recursive = any(function == name for name, _ in self._calls)
        require(not is_recursive, "file_id", f"The PMML function {function} calls itself.")
        names = [parameter.attrib["name"] for parameter in parameters]
        self._calls.append((function, dict(zip(names, arguments, strict=True))))
        result = self.expression(body)
        self._calls.pop()
        return result

    def _respell(self, function: str, value: Piecewise, options: Sequence[Piecewise]) -> Piecewise:
        """Apply a function of text to each of a value's levels. A number passes through it unchanged."""
        may_be_text = function != "formatNumber" and (self._is_trial or is_steps(value))
        if not may_be_text and not keeps_numbers(function, options):
            raise unsupported(f"{function} to shorten a number")
        for use in self.uses_of(value):
            use.is_respelled = True
        return self.combine(
            lambda leaf: leaf if isinstance(leaf, Number) else apply_to_text(function, leaf, options), value
        )

    def _compare_values(self, operator: str, left: Piecewise, right: Piecewise) -> Piecewise:
        if isinstance(right, float | str):
            return self._compare(operator, left, right)
        if any(isinstance(leaf, str) for value in (left, right) for leaf in leaves(value)):
            raise unsupported(f"{operator} between two fields of text")
        return self._compare(operator, self.arithmetic("-", left, right), 0.0)

    def _extreme(self, operator: str, first: Piecewise, second: Piecewise) -> Piecewise:
        """Return the smaller or larger of two values. The standard passes over a missing one."""
        keeps_first = self._connect(
            "or", [self._compare_values(operator, first, second), self.is_missing(second)]
        )
        return self.choose(keeps_first, first, second)

    def arithmetic(self, function: str, *arguments: Piecewise) -> Piecewise:
        """Apply a function to numbers. Steps of one variable stay steps, and all else becomes a tensor."""
        on_constants, operator = {**UNARY, **BINARY}[function]
        count = 1 if function in UNARY else 2
        if len(arguments) != count:
            raise InputError("file_id", f"The PMML function {function} takes {count} arguments.")
        variables = {part.variable for value in arguments for part in parts(value) if isinstance(part, Cases)}
        if len(variables) <= 1 and all(map(is_steps, arguments)):
            return self.combine(partial(_calculate, on_constants), *arguments)
        operands = [v if isinstance(v, float) else as_tensor(self.graph, v) for v in arguments]
        return Number(self.graph.add(operator, *operands))


def _calculate(function: Any, *values: Constant) -> Constant:
    if not all(isinstance(value, float) for value in values):
        return None
    with np.errstate(all="ignore"):
        result = float(function(*values))
    return None if math.isnan(result) else result
