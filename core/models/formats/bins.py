"""How a card's cells spell numbers and intervals."""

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
_COMPARISON = re.compile(r"(<=|>=|≤|≥|<|>) ?(.+)")
_BETWEEN = re.compile(r"([^<≤]+)(<=|≤|<) ?[^\W\d]\w* ?(<=|≤|<)([^<≤]+)")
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
    """An interval whose ends are still text, since the decimal mark is decided for the whole file."""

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
    """The number that a text spells, which may be infinite, or None."""
    text = text.replace("−", "-").strip()
    if infinity := _INFINITY.fullmatch(text):
        return -math.inf if infinity[1] == "-" else math.inf
    if not _NUMBERS[mark].fullmatch(text):
        return None
    try:
        return float(re.sub("[ '’,]" if mark == "." else "[ '’.]", "", text).replace(",", "."))
    except ValueError:
        return None


def interval_ends(text: str) -> Ends | None:
    """The ends of `[1, 2)`, `[1,5; 2,5)` or `]1, 2]`, or None for a text that is no interval."""
    if not (text.startswith(OPENING) and text.endswith(CLOSING)):
        return None
    for separator in (";", ", ", ","):
        ends = [end.strip() for end in text[1:-1].split(separator)]
        if len(ends) == 2:
            found = Ends(ends[0] or "-inf", ends[1] or "inf", text[0] != "[", text[-1] != "]")
            return found if found.interval(".") or found.interval(",") else None
    return None


def comparison_ends(text: str) -> Ends | None:
    """The ends of `< 5`, `>= 10`, `10+` or `5 <= x < 10`."""
    if between := _BETWEEN.fullmatch(text):
        return Ends(between[1], between[4], between[2] == "<", between[3] == "<")
    if not (found := _COMPARISON.fullmatch(text)):
        return Ends(text[:-1], "inf", False, True) if text.endswith("+") else None
    is_open = found[1] in "<>"
    return (
        Ends("-inf", found[2], True, is_open) if found[1][0] in "<≤" else Ends(found[2], "inf", is_open, True)
    )


def looks_like_range(text: str) -> bool:
    return bool(_RANGE.search(text))


def has_words(text: str) -> bool:
    """Whether a text has a word besides those with which a range of numbers is written."""
    return not _RANGE_WORDS.issuperset(re.findall(r"[^\W\d_]{2,}", text.casefold()))


def members(text: str, levels: Collection[str]) -> list[str]:
    """Return what a bin lists. `levels` are the feature's, as `fold` spells them, where they are known.

    scorecardpy writes `own%,%rent` and optbinning `['own' 'rent']`. A plain `own, rent` may be the name of
    one level, so it is a list only where the levels show that.
    """
    if fold(text) in levels:
        return [text]
    if "%,%" in text:
        return [part.strip() for part in text.split("%,%")]
    if re.fullmatch(r"\[('[^']*',? ?)+]", text):
        return re.findall(r"'([^']*)'", text)
    parts = [part.strip(" '\"") for part in re.split(r"[,;|/]| or ", text.strip("[]{}()"))]
    is_list = not interval_ends(text) and any(fold(part) in levels for part in parts)
    return [part for part in parts if part] if is_list else [text]


def decimal_mark(numbers: Iterable[str], separator: str) -> Mark:
    """The mark with which all the numbers can be read. `separator` is the one between the file's cells."""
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
