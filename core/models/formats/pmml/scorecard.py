"""Convert a PMML `Scorecard`, which adds up one partial score from each characteristic."""

import math
from xml.etree.ElementTree import Element

from core.errors import require
from core.models.formats.builder import Number
from core.models.formats.piecewise import Cases, Piecewise, leaves, scored_range
from core.models.formats.pmml.document import children, number, unsupported
from core.models.formats.pmml.expressions import Interpreter
from core.models.formats.sums import Term, add_sum


def add_scorecard(interpreter: Interpreter) -> str:
    """Add the points to the interpreter's graph, and return their tensor's name."""
    model, graph = interpreter.document.model, interpreter.graph
    characteristics = model.findall("Characteristics/Characteristic")
    require(characteristics, "file_id", "The Scorecard has no Characteristic.")
    terms = [Term(_partial_score(interpreter, characteristic)) for characteristic in characteristics]
    terms += [Term(interpreter.choose(rejected, None, 0.0)) for rejected in interpreter.rejections]
    points = add_sum(graph, terms, [number(model, "initialScore", 0)], as_trees=True)
    for target in model.findall("Targets/Target")[:1]:
        if limits := [name for name in ("min", "max", "castInteger") if name in target.attrib]:
            raise unsupported(f"a Target with {limits[0]}")
        scaled = graph.add("Mul", points, number(target, "rescaleFactor", 1))
        points = graph.add("Add", scaled, number(target, "rescaleConstant", 0))
    return points


def _partial_score(interpreter: Interpreter, characteristic: Element) -> Piecewise:
    """Return the points of the first attribute whose predicate is true, and none where no predicate is."""
    attributes = characteristic.findall("Attribute")
    conditions = [interpreter.predicate(children(attribute)[0]) for attribute in attributes]
    score: Piecewise = None
    for attribute, condition in zip(attributes[::-1], conditions[::-1], strict=True):
        formula = attribute.find("ComplexPartialScore")
        points = (
            number(attribute, "partialScore")
            if formula is None
            else interpreter.expression(children(formula)[0])
        )
        score = interpreter.choose(condition, points, score)
    _note_uses(interpreter, characteristic, score)
    return score


def _note_uses(interpreter: Interpreter, characteristic: Element, score: Piecewise) -> None:
    """Note for each input of a characteristic which of its values get points, and its reason code."""
    names = interpreter.inputs_of(characteristic)
    takes_all = None not in leaves(score)
    has_codes = interpreter.document.model.get("useReasonCodes", "true") in ("true", "1")
    for name in names:
        use = interpreter.uses[name]
        use.takes_missing |= takes_all
        use.takes_other_levels |= takes_all
        use.reason_code = use.reason_code or (_reason_code(characteristic) if has_codes else None)
    if len(names) == 1 and isinstance(score, Cases):
        for use in interpreter.uses_of(score.variable) if isinstance(score.variable, Number) else ():
            low, high = scored_range(score)
            use.low, use.high = max(use.low, low), min(use.high, high)


def _reason_code(characteristic: Element) -> str | None:
    """Return the characteristic's reason code or, without one, that of its lowest-scoring attribute."""
    coded = [attribute for attribute in characteristic.findall("Attribute") if attribute.get("reasonCode")]
    lowest = min(coded, key=lambda attribute: number(attribute, "partialScore", math.inf), default=None)
    return characteristic.get("reasonCode") or (None if lowest is None else lowest.get("reasonCode"))
