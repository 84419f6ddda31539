"""Restate a PMML `GeneralRegressionModel`, which R, KNIME and SPSS write, as a `RegressionModel`'s tables.

Its `PPMatrix` says which predictors are multiplied in each parameter, and its `ParamMatrix` gives each
parameter's coefficient for each class. A `RegressionTable` holds the same facts, one class at a time.
"""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from xml.etree.ElementTree import Element, SubElement

from core.errors import require
from core.models.formats.file import check_size
from core.models.formats.pmml.document import Document, number, unsupported
from core.models.formats.pmml.regression import LINKS

# The tables may hold this many factors in all. Classes that share coefficients would otherwise multiply them.
MAX_FACTORS = 200_000


def with_regression_tables(document: Document) -> Document:
    """Return the document with a `RegressionTable` for each class, and their `normalizationMethod`."""
    model = copy(document.model)
    if model.find("FactorList/Predictor/Matrix") is not None:
        raise unsupported("a factor with a contrast Matrix")
    if "trialsVariable" in model.attrib or number(model, "trialsValue", 1) != 1:
        raise unsupported("a number of trials")
    labels = [None] if model.get("functionName") == "regression" else _classes(document)
    check_size(len(document.inputs), len(labels))
    model.attrib = {**model.attrib, "normalizationMethod": _link(model, len(labels))}
    cells, factors = defaultdict(list), {own.get("name") for own in model.findall("FactorList/Predictor")}
    for cell in model.findall("PPMatrix/PPCell"):
        cells[cell.attrib["parameterName"]].append(cell)
    coefficients, size = model.findall("ParamMatrix/PCell"), 0
    for label in labels:
        table = SubElement(model, "RegressionTable", intercept="0", targetCategory=label or "")
        is_reference = len(labels) > 1 and label == labels[-1]
        # A class's own coefficient takes the place of one that all classes share.
        own = {
            cell.attrib["parameterName"]: number(cell, "beta")
            for category in ([label] if is_reference else [None, label])
            for cell in coefficients
            if label is None or cell.get("targetCategory") == category
        }
        intercept = 0 if is_reference else number(model, "offsetValue", 0)
        if "offsetVariable" in model.attrib and not is_reference:
            SubElement(table, "NumericPredictor", name=model.attrib["offsetVariable"], coefficient="1")
        for name, beta in own.items():
            size += 1 + len(cells[name])
            require(size <= MAX_FACTORS, "file_id", f"The model has more than {MAX_FACTORS:,} terms.")
            parts = [cell for cell in cells[name] if cell.get("targetCategory", label) == label]
            if not parts:
                intercept += beta
            elif beta or not is_reference:
                _add_term(table, parts, factors, beta)
        table.set("intercept", repr(intercept))
    if len(labels) == 2 and (len(table) or intercept):
        require(model.get("modelType") == "multinomialLogistic", "file_id", "Both classes have a formula.")
        model.set("normalizationMethod", "softmax")
    return document._replace(model=model)


def _classes(document: Document) -> list[str]:
    """Return the labels of the classes. The last one is the reference, whose log-odds are 0."""
    model, targets = document.model, document.targets.values()
    fitted = [cell.attrib.get("targetCategory") for cell in model.findall("ParamMatrix/PCell")]
    values = [value for target in targets for value in target.findall("Value")]
    declared = [value.get("value") for value in values if value.get("property", "valid") == "valid"]
    declared += [value.get("value") for value in model.findall("Targets/Target/TargetValue")]
    reference = model.get("targetReferenceCategory")
    labels = [label for label in dict.fromkeys([*declared, *fitted, reference]) if label is not None]
    message = "The PMML model does not name all of its classes. List them as the Values of its target."
    require(len(labels) > 1, "file_id", message)
    reference = reference or ([label for label in labels if label not in set(fitted)] or labels)[-1]
    return sorted(labels, key=lambda label: label == reference)


def _link(model: Element, classes: int) -> str:
    """Return the `normalizationMethod` that gives the model's probabilities."""
    kind = model.attrib["modelType"]
    if kind == "multinomialLogistic":
        return "softmax" if classes > 2 else "logit"
    if kind not in ("generalizedLinear", "ordinalMultinomial") or classes > 2:
        raise unsupported(f"the modelType {kind}" + f" with {classes} classes" * (classes > 2))
    link = model.get("linkFunction" if kind == "generalizedLinear" else "cumulativeLink", "")
    if link not in LINKS:
        raise unsupported(f"the link function {link or 'none'}")
    return link


def _add_term(table: Element, cells: Sequence[Element], factors: set[str | None], beta: float) -> None:
    """Add one parameter. A cell's value is a level if its predictor is a factor, and else an exponent."""
    parts = [(cell.attrib["predictorName"], cell.attrib["value"]) for cell in cells]
    if len(parts) == 1:
        name, value = parts[0]
        tag, key = ("CategoricalPredictor", "value") if name in factors else ("NumericPredictor", "exponent")
        SubElement(table, tag, {"name": name, key: value, "coefficient": repr(beta)})
        return
    term = SubElement(table, "PredictorTerm", coefficient=repr(beta))
    for name, value in parts:
        if name in factors:
            SubElement(term, "NormDiscrete", field=name, value=value)
        elif float(value) == 1:
            SubElement(term, "FieldRef", field=name)
        else:
            power = SubElement(term, "Apply", function="pow")
            SubElement(power, "FieldRef", field=name)
            SubElement(power, "Constant").text = value
