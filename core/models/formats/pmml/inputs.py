"""Describe a PMML model's inputs, and treat their missing, invalid and outlying values as it says."""

import math
from dataclasses import dataclass, field

from core.features.feature import Level
from core.models.formats.fields import Field
from core.models.formats.piecewise import Combiner, Interval, Leaf, Piecewise, StepFunction, bin_of, constant
from core.models.formats.pmml.document import PmmlInput, interval, number, optional, unsupported


@dataclass
class Use:
    """This records what the model does with one input, as noted while its elements are evaluated."""

    # What the input is compared with.
    bins: list[Interval | str] = field(default_factory=list)
    takes_missing: bool = False
    takes_other_levels: bool = False
    # Whether a function of text changes the input first, so that its levels may differ from `bins`.
    is_respelled: bool = False
    # The numbers for which every characteristic has points.
    low: float = -math.inf
    high: float = math.inf
    largest_coefficient: float = 0
    reason_code: str | None = None


def declared(given: PmmlInput, kind: str) -> list[str]:
    """Return the values that the `DataField` lists as `valid`, `invalid` or `missing`."""
    return [v.attrib["value"] for v in given.data.findall("Value") if v.get("property", "valid") == kind]


def prepare(given: PmmlInput, value: Piecewise, combiner: Combiner) -> tuple[Piecewise, Piecewise]:
    """Return the value that the model sees, and the condition under which the row gets no score."""
    mining = given.mining

    def marked(kind: str, result: Leaf) -> list[tuple[Interval | str, Leaf]]:
        return [(bin_of(constant(text)), result) for text in declared(given, kind)]

    value = combiner.choose(
        combiner.binned(StepFunction(marked("missing", 1.0), 0.0, 0.0), value), None, value
    )
    valid = marked("valid", 0.0) + [(interval(e), 0.0) for e in given.data.findall("Interval")]
    is_invalid = combiner.binned(StepFunction(marked("invalid", 1.0) + valid, float(bool(valid)), 0.0), value)
    treatment = mining.get("invalidValueTreatment", "returnInvalid")
    if treatment not in ("returnInvalid", "asIs", "asMissing", "asValue"):
        raise unsupported(f"the invalidValueTreatment {treatment}")
    rejected = is_invalid if treatment == "returnInvalid" else 0.0
    if mining.get("missingValueTreatment") == "returnInvalid":
        rejected = combiner.choose(combiner.is_missing(value), 1.0, rejected)
    if treatment in ("asMissing", "asValue"):
        replacement = optional(mining, "invalidValueReplacement") if treatment == "asValue" else None
        value = combiner.choose(is_invalid, replacement, value)

    if (outliers := mining.get("outliers", "asIs")) != "asIs":
        low, high = number(mining, "lowValue", -math.inf), number(mining, "highValue", math.inf)
        beyond = {low: Interval(high=low, high_is_open=True), high: Interval(low=high, low_is_open=True)}
        for limit, outside in beyond.items():
            if math.isfinite(limit):
                is_outside = combiner.binned(StepFunction([(outside, 1.0)], 0.0, 0.0), value)
                value = combiner.choose(is_outside, limit if outliers == "asExtremeValues" else None, value)
    return combiner.fill_missing(value, optional(mining, "missingValueReplacement")), rejected


def describe(given: PmmlInput, use: Use) -> Field:
    """Return what the file says about an input."""
    data, mining = given
    spans = [held for held in use.bins if isinstance(held, Interval)]
    edges = {end for held in spans if held.low < held.high for end in held[:2] if math.isfinite(end)}
    numbers = [held.low for held in spans if held.low == held.high]
    valid, data_type = declared(given, "valid"), data.get("dataType")
    optype = mining.get("optype") or data.get("optype")
    takes_missing = use.takes_missing or "missingValueReplacement" in mining.attrib
    takes_missing &= mining.get("missingValueTreatment") != "returnInvalid"
    name = data.attrib["name"]

    levels: list[Level] = [*valid] or (["false", "true"] if data_type == "boolean" else [])
    is_closed = bool(levels)
    if not is_closed and not edges:
        levels = list(dict.fromkeys([*(held for held in use.bins if isinstance(held, str)), *numbers]))
    takes_other_levels = use.takes_other_levels and not is_closed
    is_text = data_type in ("string", "boolean")
    if levels and (is_text or (optype != "continuous" and not takes_other_levels)):
        return Field(
            name,
            is_category=True,
            levels=levels,
            is_ordered=optype == "ordinal",
            takes_other_levels=takes_other_levels,
            takes_missing=takes_missing,
            reason_code=use.reason_code,
        )

    codes = [code for code in map(constant, valid + declared(given, "missing")) if isinstance(code, float)]
    low, high = _declared_range(given)
    return Field(
        name,
        takes_missing=takes_missing,
        is_integer=data_type == "integer" or (optype != "continuous" and not edges),
        edges=sorted(edges),
        numbers=sorted({*numbers, *codes}),
        low=max(low, use.low),
        high=min(high, use.high),
        has_negative_bin=any(held.low < held.last < 0 for held in spans),
        unit=1 / (use.largest_coefficient or 1),
        reason_code=use.reason_code,
    )


def _declared_range(given: PmmlInput) -> tuple[float, float]:
    """Return the range of the valid intervals or, at an end where they give none, the limit for outliers."""
    intervals = [interval(element) for element in given.data.findall("Interval")] or [Interval()]
    low, high = min(held.first for held in intervals), max(held.last for held in intervals)
    return (
        low if math.isfinite(low) else number(given.mining, "lowValue", low),
        high if math.isfinite(high) else number(given.mining, "highValue", high),
    )
