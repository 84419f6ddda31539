"""A PMML model's `Output`, whose formulas may adjust the score after the model has computed it."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from core.arrays import Array
from core.errors import InputError
from core.features.feature import Feature, level_key
from core.features.schema import Schema
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.pmml.document import Document, children
from core.models.formats.pmml.expressions import Evaluator
from core.models.formats.sums import as_tensor

FORMULAS = ("transformedValue", "decision")
# The scores on which a formula is tried, to learn what it does.
PROBABILITIES, POINTS = np.linspace(0.001, 0.999, 999), np.linspace(-1000, 2000, 3001)
# An adjusted probability may pass 1, where it is cut off. One that goes beyond this is on another scale.
MAX_ADJUSTED = 5
MAX_GRADES = 30


class Adjustment(NamedTuple):
    """The `OutputField` that has the final score, which replaces the model's own score in `column`."""

    name: str
    column: int


def find_adjustment(document: Document, classes: Sequence[str]) -> Adjustment | None:
    """Return the formula that changes the model's score, if any does. Refuse one that cannot be applied."""
    fields, raw = _fields(document), _raw_scores(document, classes)
    reads = {name: _reads(name, fields) for name, own in fields.items() if own.get("feature") in FORMULAS}
    # A label or a flag that is computed from the score leaves the score as it is.
    chances = {name for name, own in fields.items() if own.get("feature") == "probability"}
    scores = [name for name in reads if reads[name] & {*raw, *chances} and _is_number(fields[name])]
    final = [name for name in scores if fields[name].get("isFinalResult", "true") in ("true", "1")]
    found: list[tuple[Adjustment, Array]] = []
    for name in final:
        if any(name in reads[other] for other in final):
            continue
        if others := sorted(reads[name] - raw.keys() - reads.keys()):
            raise _refusal(
                name, f"it reads '{others[0]}', which is not one class's probability or the points"
            )
        if len(classes) > 2:
            raise _refusal(name, "the model has more than two classes")
        column = raw[min(reads[name] & raw.keys())]
        given = PROBABILITIES if classes else POINTS
        result = _tried(document, classes, Adjustment(name, column), given)
        if (
            _is_label(result, bool(classes))
            or np.allclose(result, given)
            or (classes and np.allclose(result, 1 - given))
        ):
            continue
        if not (np.diff(result) >= 0).all() or result[0] == result[-1]:
            raise _refusal(name, "it does not rise with the model's own score")
        if classes and not (result.min() > -1 and result.max() <= MAX_ADJUSTED):
            raise _refusal(name, "its values are not probabilities")
        found.append((Adjustment(name, column), 1 - result[::-1] if column else result))
    for other, result in found[1:]:
        if not np.allclose(result, found[0][1]):
            raise _refusal(other.name, f"'{found[0][0].name}' adjusts the score in another way")
    return found[0][0] if found else None


def add_adjustment(
    graph: GraphBuilder, document: Document, classes: Sequence[str], adjustment: Adjustment, scores: str
) -> str:
    """Add the formula to the graph, after the model's own `scores`, and return the final ones."""
    adjusted = _add_formula(graph, document, classes, adjustment.name, scores)
    # A formula may pass over a missing value, but a row that the model cannot score stays without a score.
    is_unscored = graph.add("IsNaN", graph.add("Gather", scores, np.array([0], np.int64), axis=1))
    adjusted = graph.add("Clip", adjusted, 0.0, 1.0) if classes else adjusted
    adjusted = graph.add("Where", is_unscored, np.nan, adjusted)
    return graph.two_classes(adjusted, adjustment.column) if classes else adjusted


def _refusal(name: str, cause: str) -> InputError:
    return InputError(
        "file_id",
        f"The OutputField '{name}' changes the model's score, and cannot be applied because {cause}. If you "
        'do not decide by that field, remove it or give it isFinalResult="false".',
    )


def _fields(document: Document) -> dict[str, Element]:
    return {field.attrib["name"]: field for field in document.model.findall("Output/OutputField")}


def _is_number(field: Element) -> bool:
    is_label = field.get("feature") == "decision" or field.get("optype") in ("categorical", "ordinal")
    return not is_label and field.get("dataType") not in ("string", "boolean")


def _is_label(result: Array, is_probability: bool) -> bool:
    """Whether a formula gives text, a flag or a grade's number, and so no score."""
    is_few = len(np.unique(result)) <= (MAX_GRADES if is_probability else 2)
    return bool(np.isnan(result).all() or (is_few and not (result % 1).any()))


def _raw_scores(document: Document, classes: Sequence[str]) -> dict[str, int]:
    """Return the column of the model's scores that each plain `OutputField` holds."""
    keys, found = list(map(level_key, classes)), {}
    for name, field in _fields(document).items():
        feature, label = field.get("feature", "predictedValue"), level_key(field.get("value", ""))
        if feature == "probability" and label in keys:
            found[name] = keys.index(label)
        elif feature == "predictedValue" and document.model.get("functionName") != "classification":
            found[name] = int(bool(classes))
    return found


def _reads(name: str, fields: dict[str, Element]) -> set[str]:
    """Return the fields that a formula reads, directly or through other formulas of the `Output`."""
    found, pending = set[str](), [name]
    while pending:
        own = {inner.attrib["field"] for inner in fields[pending.pop()].iter() if "field" in inner.attrib}
        pending += (own - found) & fields.keys()
        found |= own
    return found


def _add_formula(
    graph: GraphBuilder, document: Document, classes: Sequence[str], name: str, scores: str
) -> str:
    formulas = {key: own for key, own in _fields(document).items() if own.get("feature") in FORMULAS}
    evaluator = Evaluator(Document(document.model, {}, formulas), graph, {})
    for key, column in _raw_scores(document, classes).items():
        evaluator.define(key, Number(graph.add("Gather", scores, np.array([column], np.int64), axis=1)))
    return as_tensor(graph, evaluator.expression(children(formulas[name])[0]))


def _tried(document: Document, classes: Sequence[str], adjustment: Adjustment, given: Array) -> Array:
    """Return what a formula makes of these scores."""
    graph = GraphBuilder(Schema([Feature("score", min=0, max=1)]))
    scores = graph.two_classes(graph.columns([0]), adjustment.column) if classes else graph.columns([0])
    try:
        result = _add_formula(graph, document, classes, adjustment.name, scores)
    except InputError as error:
        cause = error.faults[0].message.removesuffix(".").replace("The PMML", "the", 1)
        raise _refusal(adjustment.name, cause) from None
    return graph.session(result).table(given[:, None])[:, 0]
