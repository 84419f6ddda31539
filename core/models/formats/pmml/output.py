"""Apply a PMML model's `Output`, whose formulas may adjust the score or turn it into points."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from scipy.special import logit

from core.arrays import Array
from core.errors import InputError
from core.features.feature import Feature, level_key
from core.features.schema import Schema
from core.models.formats.builder import GraphBuilder, Number
from core.models.formats.pmml.document import Document, children
from core.models.formats.pmml.expressions import Interpreter
from core.models.formats.sums import as_tensor

FORMULAS = ("transformedValue", "decision")
# The scores on which a formula is tried, to learn what it does.
PROBABILITIES, POINTS = np.linspace(0.001, 0.999, 999), np.linspace(-1000, 2000, 3001)
# An adjusted probability may pass 1, where it is cut off. One that goes beyond this is on another scale.
MAX_ADJUSTED = 5
MAX_GRADES = 30
# A formula gives points only if its results span at least so many.
MIN_POINTS_RANGE = 50
# A formula made of these has no cap or step that could hide beyond the scores on which it was tried.
SMOOTH = {"OutputField", "Extension", "FieldRef", "Constant", "+", "-", "*", "/", "ln", "log10"}


class OutputFormula(NamedTuple):
    """A formula is an `OutputField` that is computed from the model's own score in `column`.

    `results` are its values for `PROBABILITIES` or, in a scorecard, for `POINTS`.
    """

    name: str
    column: int
    results: Array


class Outputs(NamedTuple):
    """These are the formulas that give a model's final score, where it has any.

    An `adjustment` replaces the model's own score, on its scale. `points` makes points of a probability.
    """

    adjustment: OutputFormula | None = None
    points: OutputFormula | None = None


def find_outputs(document: Document, classes: Sequence[str]) -> Outputs:
    """Find the formulas that change the model's score, and refuse one that cannot be applied."""
    fields, given = _fields(document), PROBABILITIES if classes else POINTS
    reads = {name: _reads(name, fields) for name, own in fields.items() if own.get("feature") in FORMULAS}
    tried = _final_formulas(document, classes, reads)
    scores = []
    for formula in tried:
        sources = [given, *(other.results for other in tried if other.name in reads[formula.name])]
        is_copy = any(_restates(formula.results, source, bool(classes)) for source in sources)
        scores += [] if is_copy or _is_label(formula.results, bool(classes)) else [formula]
    on_scale = [f for f in scores if not classes or -1 < f.results.min() <= f.results.max() <= MAX_ADJUSTED]

    def last_steps(formulas: Sequence[OutputFormula]) -> list[OutputFormula]:
        return [own for own in formulas if not any(own.name in reads[other.name] for other in formulas)]

    adjustments, names = last_steps(on_scale), {formula.name for formula in on_scale}
    points = [formula for formula in last_steps(scores) if formula.name not in names]
    for name, _, results in adjustments:
        if not (np.diff(results) >= 0).all() or results[0] == results[-1]:
            raise _refusal(name, "it does not rise with the model's own score")
    for name, _, results in points:
        is_monotone = (np.diff(results) >= 0).all() or (np.diff(results) <= 0).all()
        if not (is_monotone and np.ptp(results) >= MIN_POINTS_RANGE):
            raise _refusal(name, "its values are neither probabilities nor points")
    _require_agreement(adjustments, [1 - f.results[::-1] if f.column else f.results for f in adjustments])
    _require_agreement(points, [f.results[::-1] if f.column else f.results for f in points])
    return Outputs(next(iter(adjustments), None), next(iter(points), None))


def _final_formulas(
    document: Document, classes: Sequence[str], reads: dict[str, set[str]]
) -> list[OutputFormula]:
    """Try each final formula that makes a number of the model's score. `reads` has the fields in each."""
    fields, raw, found = _fields(document), _raw_scores(document, classes), []
    scores = {*raw, *(name for name, own in fields.items() if own.get("feature") == "probability")}
    for name, own in reads.items():
        is_final = fields[name].get("isFinalResult", "true") in ("true", "1")
        if not (is_final and own & scores and _is_number(fields[name])):
            continue
        if others := sorted(own - raw.keys() - reads.keys()):
            raise _refusal(
                name, f"it reads '{others[0]}', which is not one class's probability or the points"
            )
        if len(classes) > 2:
            raise _refusal(name, "the model has more than two classes")
        column = raw[min(own & raw.keys())]
        found.append(OutputFormula(name, column, _tried(document, classes, name, column)))
    return found


def _restates(results: Array, score: Array, is_probability: bool) -> bool:
    """Return whether a formula gives the same score again, perhaps for the other class or in percent."""
    if not is_probability or not (score.min() >= 0 and score.max() <= MAX_ADJUSTED):
        return np.allclose(results, score)
    forms = [score, 1 - score, 100 * score, 100 * (1 - score), logit(score), -logit(score)]
    return any(np.allclose(results, form) for form in forms)


def _require_agreement(formulas: Sequence[OutputFormula], curves: Sequence[Array]) -> None:
    for formula, curve in zip(formulas[1:], curves[1:], strict=True):
        if not np.allclose(curve, curves[0]):
            raise _refusal(formula.name, f"'{formulas[0].name}' changes the score in another way")


def fault_as_probability(outputs: Outputs) -> InputError | None:
    """Return why a lender cannot decide by the probability, if the points may hold more than a new scale."""
    if outputs.points is None or outputs.adjustment:
        return None
    results = outputs.points.results
    inside = (results.min() < results) & (results < results.max())
    is_scaled = inside.sum() > 2 and _line(logit(PROBABILITIES)[inside], results[inside])[2] <= 0.6
    if is_scaled or any(np.allclose(results, 1000 * p, atol=0.6) for p in (PROBABILITIES, 1 - PROBABILITIES)):
        return None
    return _refusal(outputs.points.name, "a class is named. Name none, and give the cutoff in its points")


def log_odds_scale(document: Document, points: OutputFormula) -> tuple[float, float] | None:
    """Return the factor and the offset of points that are a straight line in the log-odds, for any score."""
    fields = _fields(document)
    steps = [fields[name] for name in {points.name, *_reads(points.name, fields)} & fields.keys()]
    used = {inner.get("function", inner.tag) for step in steps for inner in step.iter()}
    factor, offset, error = _line(logit(PROBABILITIES), points.results)
    return (factor, offset) if used <= SMOOTH and error < 1e-8 else None


def _line(x: Array, y: Array) -> tuple[float, float, float]:
    """Return the slope and the intercept of the best straight line, and its largest error."""
    slope, intercept = map(float, np.polyfit(x, y, 1))
    return slope, intercept, float(np.abs(intercept + slope * x - y).max())


def add_output(
    graph: GraphBuilder, document: Document, classes: Sequence[str], name: str, scores: str
) -> str:
    """Add a formula to the graph, after the model's own `scores`, and return the name of its result."""
    # A formula may pass over a missing value, but a row that the model cannot score stays without a score.
    is_unscored = graph.add("IsNaN", graph.add("Gather", scores, np.array([0], np.int64), axis=1))
    return graph.add("Where", is_unscored, np.nan, _add_formula(graph, document, classes, name, scores))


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
    """Return whether a formula gives text, a flag or a grade's number, and so no score."""
    is_few = len(np.unique(result)) <= (MAX_GRADES if is_probability else 2)
    return bool(np.isnan(result).all() or (is_few and not (result % 1).any()))


def _raw_scores(document: Document, classes: Sequence[str]) -> dict[str, int]:
    """Return the column of the model's scores that each plain `OutputField` holds."""
    keys, found = list(map(level_key, classes)), dict[str, int]()
    if document.model.get("functionName") != "classification":
        # A formula may read the score under the name of the target.
        found = dict.fromkeys(document.targets, int(bool(classes)))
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
    interpreter = Interpreter(document._replace(inputs={}, derived=formulas), graph, {})
    for key, column in _raw_scores(document, classes).items():
        interpreter.define(key, Number(graph.add("Gather", scores, np.array([column], np.int64), axis=1)))
    return as_tensor(graph, interpreter.expression(children(formulas[name])[0]))


def _tried(document: Document, classes: Sequence[str], name: str, column: int) -> Array:
    """Return what a formula makes of each of `PROBABILITIES` or, in a scorecard, of `POINTS`."""
    graph = GraphBuilder(Schema([Feature("score", min=0, max=1)]))
    scores = graph.two_classes(graph.columns([0]), column) if classes else graph.columns([0])
    try:
        result = _add_formula(graph, document, classes, name, scores)
    except InputError as error:
        cause = error.faults[0].message.removesuffix(".").replace("The PMML", "the", 1)
        raise _refusal(name, cause) from None
    return graph.session(result).table((PROBABILITIES if classes else POINTS)[:, None])[:, 0]
