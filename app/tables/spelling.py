"""Read the number in a cell, in the ways that people and spreadsheets write numbers."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import numpy as np

from core.arrays import Array
from core.columns import DASH, MISSING, is_placeholder

Mark = Literal[".", ","]

# The accounting format shows zero as a dash beside the currency's sign.
_ACCOUNTING_ZERO = re.compile(r"[$€£¥₹] *[-–—−]|[-–—−] *[$€£¥₹]")
_CURRENCY = str.maketrans("−’", "-'", "$€£¥₹")
_MONEY = re.compile("[$€£¥₹]")
# A number whose one separator could mark decimals or thousands.
TWO_READINGS = re.compile(r"\D*[1-9]\d{0,2}([.,])\d{3}\D*")
_NEGATIVE = r"\((.+)\)|(.+)-"
# Thousands come in threes, or in India in twos before the last three, with one separator throughout.
_NUMBER = (
    r"[+-]? ?(?:\d*|[1-9]\d{{0,2}}([{0} '])(?:(?:\d{{3}}\1)*|(?:\d\d\1)*)\d{{3}})"
    r"(?:[{1}]\d*)?(?<=[\d{1}])(?:[eE][+-]?\d+)?"
)
_PATTERNS = {".": _NUMBER.format(",", "."), ",": _NUMBER.format(".", ",")}


def _has_raised_digits(cell: str) -> bool:
    """Return whether a cell has a sign such as ² or ½, which normalizing would turn into plain digits."""
    return not cell.isascii() and any(unicodedata.category(character) == "No" for character in cell)


def read_number(cell: str, mark: Mark) -> float:
    """Return a cell's number. A missing value gives NaN, and any other text gives infinity."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if text.casefold() in MISSING:
        return math.nan
    if _has_raised_digits(cell):
        return math.inf
    if _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0
    if _MONEY.search(text) and (match := TWO_READINGS.fullmatch(text)) and match[1] == mark:
        # Money has no three decimals, so "48.000 €" is never 48.
        return math.inf
    text = text.translate(_CURRENCY).strip()
    if negative := re.fullmatch(_NEGATIVE, text):
        text = "-" + (negative[1] or negative[2]).strip()
    if not re.fullmatch(_PATTERNS[mark], text):
        return math.inf
    try:
        return float(re.sub("[ ',]" if mark == "." else "[ '.]", "", text).replace(",", "."))
    except ValueError:
        return math.inf


def is_number(cell: str) -> bool:
    """Return whether a cell is a number with either decimal mark."""
    return math.isfinite(read_number(cell, ".")) or math.isfinite(read_number(cell, ","))


def read_numbers(cells: Sequence[str], mark: Mark) -> Array:
    """Apply `read_number` to each cell. Plain numbers, the usual kind, go straight through `float`."""
    joined = "".join(cells)
    if "_" in joined or (mark == "," and "." in joined):
        numbers = np.full(len(cells), np.nan)
    else:
        plain = [cell.replace(",", ".") for cell in cells] if mark == "," and "," in joined else cells
        try:
            numbers = np.fromiter(map(float, plain), float, len(cells))
        except ValueError:
            numbers = np.fromiter(map(_float_or_nan, plain), float, len(cells))
    others = np.flatnonzero(~np.isfinite(numbers)).tolist()
    known = {cell: read_number(cell, mark) for cell in {cells[index] for index in others}}
    numbers[others] = [known[cells[index]] for index in others]
    return numbers


def _float_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def why_unreadable(cell: str, mark: Mark) -> str:
    """Say why a cell is not a number, without quoting it."""
    if DASH.fullmatch(cell.strip()):
        return "Is a dash, which may stand for zero or for no value. Write 0, or leave the cell empty."
    if is_placeholder(cell):
        return "Is a spreadsheet's error. Correct the formula, or leave the cell empty."
    if _has_raised_digits(cell):
        return "Has a superscript or a fraction sign. Write the plain number."
    if "%" in cell:
        return (
            "Has a percent sign, and the model may take 31% as 31 or as 0.31. Write the plain number, or set "
            "the feature's unit to percent or share."
        )
    if math.isfinite(read_number(cell, "," if mark == "." else ".")):
        return f"Not a number as this file writes them, with a decimal {'point' if mark == '.' else 'comma'}."
    return "Not a number."
