"""Parse an untrusted PMML document, and find its model and fields."""

import io
import math
import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from core.errors import InputError, require
from core.models.formats.piecewise import Constant, Interval, constant

MAX_BYTES = 20_000_000
MAX_ELEMENTS = 200_000
MAX_DEPTH = 100
MODELS = ("Scorecard", "RegressionModel", "GeneralRegressionModel")


class PmmlInput(NamedTuple):
    """An input's `DataField` lists its valid values, and its `MiningField` says what becomes of others."""

    data: Element
    mining: Element


class Document(NamedTuple):
    """A document has the model that scores, and its fields and `DefineFunction` elements by their names."""

    model: Element
    inputs: dict[str, PmmlInput]
    derived: dict[str, Element]
    functions: dict[str, Element]
    targets: dict[str, Element]


def read_document(content: bytes) -> Document:
    root = _parse_xml(content)
    require(root.tag == "PMML", "file_id", "The file is XML, but not PMML.")
    version = root.get("version", "4")
    require(version.startswith("4"), "file_id", f"PMML {version} is not supported. Export the model as 4.x.")
    models = [child for child in root if child.find("MiningSchema") is not None]
    require(models, "file_id", "The PMML document holds no model with a MiningSchema.")
    # The standard scores with the first model that may be scored.
    model = next((model for model in models if model.get("isScorable", "true") in ("true", "1")), None)
    if model is None:
        raise InputError("file_id", "The PMML model has isScorable false, so it is not meant for scoring.")
    require(
        model.tag in MODELS,
        "file_id",
        f"A PMML {model.tag} is not supported, only a Scorecard, a RegressionModel or a "
        "GeneralRegressionModel. Upload a booster as its library saves it, and any other model as ONNX.",
    )
    data = {field.attrib["name"]: field for field in root.findall("DataDictionary/DataField")}
    inputs, targets = {}, {}
    for field in model.findall("MiningSchema/MiningField"):
        if field.get("usageType", "active") == "active":
            name = field.attrib["name"]
            require(
                name and name in data, "file_id", f"The MiningField '{name}' is not in the DataDictionary."
            )
            inputs[name] = PmmlInput(data[name], field)
        elif field.get("usageType") in ("target", "predicted") and field.get("name") in data:
            targets[field.attrib["name"]] = data[field.attrib["name"]]
    derived = root.findall("TransformationDictionary/DerivedField")
    derived += model.findall("LocalTransformations/DerivedField")
    functions = root.findall("TransformationDictionary/DefineFunction")
    return Document(model, inputs, _by_name(derived), _by_name(functions), targets)


def _by_name(elements: list[Element]) -> dict[str, Element]:
    return {element.attrib["name"]: element for element in elements}


def _parse_xml(content: bytes) -> Element:
    """Return the root element. Each version has its own namespace, so that is taken off all tags."""
    require(len(content) <= MAX_BYTES, "file_id", f"A PMML file may have up to {MAX_BYTES:,} bytes.")
    too_large = f"The XML has over {MAX_ELEMENTS:,} elements, or is nested over {MAX_DEPTH} deep."
    depth = count = 0
    try:
        for event, element in iterparse(io.BytesIO(content.lstrip()), ("start", "end")):
            if event == "start":
                depth, count = depth + 1, count + 1
                require(depth <= MAX_DEPTH and count <= MAX_ELEMENTS, "file_id", too_large)
            else:
                depth, element.tag = depth - 1, element.tag.rpartition("}")[2]
    except DefusedXmlException:
        raise InputError("file_id", "The XML declares entities, which are not allowed.") from None
    except ParseError as error:
        raise InputError("file_id", f"The file is not well-formed XML: {error}.") from None
    return element


def unsupported(what: str) -> InputError:
    return InputError("file_id", f"The PMML model uses {what}, which is not supported.")


def children(element: Element) -> list[Element]:
    """Return an element's children, without the vendors' extensions, which play no part in scoring."""
    return [child for child in element if child.tag != "Extension"]


def number(element: Element, attribute: str, default: float | None = None) -> float:
    """Return an attribute that holds a number. It is required unless there is a default."""
    try:
        value = float(element.get(attribute, "nan" if default is None else default))
    except ValueError:
        value = math.nan
    require(not math.isnan(value), "file_id", f"A {element.tag} needs a number as its {attribute}.")
    return value


def optional(element: Element, attribute: str) -> Constant:
    """Return an attribute that holds a value of any type, or None where it is absent."""
    return constant(element.attrib[attribute]) if attribute in element.attrib else None


def interval(element: Element) -> Interval:
    closure = element.attrib["closure"]
    low, high = number(element, "leftMargin", -math.inf), number(element, "rightMargin", math.inf)
    return Interval(low, high, closure.startswith("open"), closure.endswith("Open"))


def array_items(element: Element) -> list[str]:
    """Return the items of an `Array`: words, or texts in double quotes."""
    items = re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', element.text or "")
    return [word or quoted.replace('\\"', '"') for quoted, word in items]
