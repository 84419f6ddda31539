"""Read the numbers, the intervals and the lists of levels in a scorecard's cells."""

import math
import re
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from core.columns import fold
from core.errors import InputError, require
from core.models.formats.piecewise import Interval

Mark = Literal[".", ","]

_INFINITY = re.compile(r"([+-]?) ?(inf|infinity|∞)", re.IGNORECASE)
_NUMBER = r"[+-]?(?=.*\d)(\d*|[1-9]\d{{0,2}}([{0} '’]\d{{3}})+)([{1}]\d*)?([eE][+-]?\d+)?"
_NUMBERS = {".": re.compile(_NUMBER.format(",", ".")), ",": re.compile(_NUMBER.format(".", ","))}
# No longer text is taken for a range of numbers.
MAX_RANGE = 500
# A level in a list may have up to so many separators in its own name.
MAX_SEPARATORS = 4
# numpy and pandas print this in place of the middle of a long array.
CUT = "..."
# The words for a missing value, and for all other values, as `fold` spells them.
MISSING_WORDS = ("missing", "nan", "na", "n/a", "null", "(missing)", "missing value", "missing values")
OTHER_WORDS = ("else", "otherwise", "all other", "all others", "all else")

_END = r"(?:[-+−]? ?(?:inf|infinity|∞)|[-+−]?[.,]?\d(?:[\d.,'’]| (?=\d{3}))*(?:e[-+]?\d+)?)"
_LOW, _HIGH, _NAME = f"(?P<low>{_END})", f"(?P<high>{_END})", r"(?:[^\W\d][\w.]*)"
_TO = "(?:[-–—~]|to|bis|\\.\\.)"
_RANGES = [
    re.compile(pattern)
    for pattern in (
        rf"{_NAME}? ?(?P<below><=?) ?{_HIGH}",
        rf"{_NAME}? ?(?P<above>>=?) ?{_LOW}",
        rf"{_LOW} ?(?P<above><=?) ?{_NAME}",
        rf"{_LOW} ?(?P<above><=?) ?{_NAME} ?(?P<below><=?) ?{_HIGH}",
        rf"{_NAME}? ?(?P<above>>=?) ?{_LOW} ?(?:and|&&?|,|{_TO})? ?{_NAME}? ?(?P<below><=?) ?{_HIGH}",
        rf"(?:(?P<above>>=?) ?)?{_LOW} ?{_TO} ?(?P<below><=?)? ?{_HIGH}",
    )
]
_WORDED_COMPARISONS = {
    r"^(under|below|less than) ": "<",
    r"^(over|above|more than|greater than) ": ">",
    r"^(up to|at most) ": "<=",
    r"^at least ": ">=",
    r"^(.+) (?:or|and) (?:less|under|below)$": r"<=\1",
    r"^(.+?) ?(?:\+|(?:or|and) (?:more|over|above|up))$": r">=\1",
    r"^low\b": "-inf",
    r"\bhigh$": "inf",
}
_AND = r"(?: ?[,;|/&] ?| or | and | \+ )"
_MISSING = r"_?(?:missing|nan|na|null)_?"
_WITH_MISSING = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (rf"(?P<range>.{{1,99}}?){_AND}{_MISSING}", rf"{_MISSING}{_AND}(?P<range>.{{1,99}})")
]
_PANDAS_ARRAY = re.compile(r"(?:<\w+> )?\[(.*?)] (?:Length: \d+|Categories \(\d+).*")
# Texts such as `18-25`, `[1 ~ 5)`, `< 5k` and `over 60`, which may well stand for a range of numbers.
_RANGE = re.compile(
    r"[<>≤≥~]\D{0,4}\d|\d\W{0,2}k? ?([-–—~<>≤≥+]|\.\.|to |bis )(\W{0,3}(\d|inf|high)|$)"
    r"|^[\[(\]]\W{0,2}(\d|inf)"
    r"|\b(under|over|below|above|than|up to|least|most|low -)\W{1,3}\d"
    r"|\d (or|and) (more|less|over|under|above|up)",
    re.IGNORECASE,
)
_RANGE_WORDS = frozenset(
    {"to", "bis", "inf", "low", "high", "under", "over", "below", "above", "than", "up", "at", "least"}
    | {"most", "or", "and", "more", "less"}
)
OPENING, CLOSING = ("[", "(", "]"), ("]", ")", "[")


class Ends(NamedTuple):
    """This is an interval whose ends are still text, since the decimal mark is decided for the whole file."""

    low: str
    high: str
    low_is_open: bool
    high_is_open: bool

    def interval(self, mark: Mark) -> Interval | None:
        low, high = read_number(self.low, mark), read_number(self.high, mark)
        if low is None or high is None:
            return None
        return Interval(low, high, self.low_is_open, self.high_is_open)


def read_number(text: str, mark: Mark) -> float | None:
    """Return the number that a text spells, which may be infinite, or None."""
    text = text.replace("−", "-").strip()
    if infinity := _INFINITY.fullmatch(text):
        return -math.inf if infinity[1] == "-" else math.inf
    if not _NUMBERS[mark].fullmatch(text):
        return None
    try:
        return float(re.sub("[ '’,]" if mark == "." else "[ '’.]", "", text).replace(",", "."))
    except ValueError:
        return None


def signed(text: str) -> str:
    """Return a cell of points with a plain minus sign, where accountants write `(12.5)` or `12.5-`."""
    return re.sub(r"^\( ?([\d.,][^()]*)\)$|^[–—] ?(.*)|^([\d.,]+)-$", r"-\1\2\3", text)


def interval_ends(text: str) -> Ends | None:
    """Return the ends of `[1, 2)`, `[1 ~ 2)`, `[1,5; 2,5)` or `]1, 2]`, or None for any other text."""
    if not (text.startswith(OPENING) and text.endswith(CLOSING)):
        return None
    for separator in (";", "~", " - ", "–", " to ", "..", ", ", ","):
        ends = [end.strip() for end in text[1:-1].split(separator)]
        if len(ends) == 2:
            found = Ends(ends[0] or "-inf", ends[1] or "inf", text[0] != "[", text[-1] != "]")
            if found.interval(".") or found.interval(","):
                return found
    return None


def comparison_ends(text: str) -> Ends | None:
    """Return the ends of a range without brackets, such as `< 5`, `10+`, `5 <= x < 10` or `18-25`."""
    if len(text) > MAX_RANGE:
        return None
    text = text.casefold().replace("≤", "<=").replace("≥", ">=").replace("=<", "<=").replace("=>", ">=")
    for words, signs in _WORDED_COMPARISONS.items():
        text = re.sub(words, signs, text)
    for pattern in _RANGES:
        if found := pattern.fullmatch(text):
            parts = found.groupdict()
            low, high = parts.get("low", "-inf"), parts.get("high", "inf")
            return Ends(low, high, parts.get("above") in ("<", ">"), parts.get("below") == "<")
    return None


def looks_like_range(text: str) -> bool:
    return bool(_RANGE.search(text))


def has_words(text: str) -> bool:
    """Return whether a text has a word besides those with which a range of numbers is written."""
    return not _RANGE_WORDS.issuperset(re.findall(r"[^\W\d_]{2,}", text.casefold()))


def members(text: str, levels: Collection[str]) -> list[str]:
    """Return what a bin lists. `levels` are the feature's, as `fold` spells them, where they are known.

    scorecardpy and R's scorecard write `own%,%rent`, optbinning `['own' 'rent']` and toad `own,rent`. A typed
    `own, rent` may be the name of one level, so it is a list only where the levels show that.
    """
    if fold(text) in levels:
        return [text]
    if "%,%" in text:
        return [part.strip() for part in text.split("%,%")]
    if (items := _array_items(text)) is not None:
        return items
    for pattern in _WITH_MISSING:
        found = pattern.fullmatch(text)
        if found and (interval_ends(found["range"]) or comparison_ends(found["range"])):
            return [found["range"], "missing"]
    if interval_ends(text) or comparison_ends(text):
        return [text]
    if not levels:
        is_list = re.search(r"[^\d\s],\S", text) and not looks_like_range(text)
        return re.split(r",(?=\S)", text) if is_list else [text]
    parts = _split_between_levels(text.strip("[]{}") if text[:1] != "(" else text.strip("()"), levels)
    return parts if any(fold(part) in levels for part in parts) else [text]


def _array_items(text: str) -> list[str] | None:
    """Return the items of an array as numpy or pandas prints it, or None for any other text."""
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)
    if found := _PANDAS_ARRAY.fullmatch(text):
        inner = found[1].strip()
    elif re.fullmatch(r"\[.+]", text) and not interval_ends(text):
        inner = text[1:-1].strip()
    else:
        return None
    if inner[:1] in ("'", '"') and inner[-1] in "'\"":
        return re.split(r"""['"](?:,? (?:\.\.\.,? )?|,)['"]""", inner[1:-1]) + [CUT] * (" ..." in inner)
    words = inner.replace(", ", " ").split()
    are_values = all(word in ("True", "False", CUT) or read_number(word, ".") is not None for word in words)
    return words if are_values else None


def _split_between_levels(text: str, levels: Collection[str]) -> list[str]:
    """Split a list at its separators, except at those that are part of a level's own name."""
    pieces, parts, start = re.split(r"([,;|/]| or )", text), [], 0
    while start < len(pieces):
        stops = range(min(start + 2 * MAX_SEPARATORS + 1, len(pieces)), start, -2)
        runs = [(stop, "".join(pieces[start:stop]).strip(" '\"")) for stop in stops]
        stop, part = next((run for run in runs if fold(run[1]) in levels), runs[-1])
        parts.append(part)
        start = stop + 1
    return [part for part in parts if part]


def decimal_mark(numbers: Iterable[str], separator: str) -> Mark:
    """Return the decimal mark with which all the numbers can be read. `separator` is the cells' one."""
    readings = {text: (read_number(text, "."), read_number(text, ",")) for text in numbers}
    with_point = [text for text, (point, comma) in readings.items() if comma is None and point is not None]
    with_comma = [text for text, (point, comma) in readings.items() if point is None and comma is not None]
    if with_point and with_comma:
        message = f"The card has a decimal point in {with_point[0]} and a decimal comma in {with_comma[0]}."
        raise InputError("file_id", f"{message} Use one of them throughout.")
    if with_point or with_comma or separator == ",":
        return "," if with_comma else "."
    for text, (point, comma) in readings.items():
        require(
            point == comma or ("." in text and separator != ";"),
            "file_id",
            f"The card's number {text} could have decimals or thousands. Write it without a thousands "
            "separator, or with four decimals.",
        )
    return "."
