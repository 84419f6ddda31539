"""Apply PMML's functions of text, with which SAS brings a level to the spelling that its model knows."""

import re
from collections.abc import Sequence

from core.models.formats.fields import plain
from core.models.formats.piecewise import Constant, Piecewise, constant
from core.models.formats.pmml.document import unsupported

TEXT_FUNCTIONS = ("uppercase", "lowercase", "trimBlanks", "substring", "formatNumber")
# A text of this many characters is taken to hold the whole of a number that stands for a level.
NUMBER_WIDTH = 8


def apply_to_text(function: str, value: Constant, options: Sequence[Piecewise]) -> Constant:
    """Apply one of `TEXT_FUNCTIONS` to a constant. `options` are the function's other arguments."""
    if value is None or function == "formatNumber":
        return value
    text = value if isinstance(value, str) else str(plain(value))
    match function, options:
        case "uppercase", []:
            return constant(text.upper())
        case "lowercase", []:
            return constant(text.lower())
        case "trimBlanks", []:
            return constant(text.strip())
        case "substring", [float(start), float(length)] if start >= 1:
            return constant(text[int(start) - 1 :][: int(length)])
    raise unsupported(f"{function} with these arguments")


def keeps_numbers(function: str, options: Sequence[Piecewise]) -> bool:
    """Return whether the function turns a number into a text that spells the same number."""
    match function, options:
        case "substring", [1.0, float(width)]:
            return width >= NUMBER_WIDTH
        case "formatNumber", [pattern]:
            # SAS gives a width where the standard asks for a pattern.
            return isinstance(pattern, float) or bool(re.fullmatch(r"%\d*d", str(pattern)))
    return not options
