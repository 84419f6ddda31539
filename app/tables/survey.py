"""Read a whole file once to learn what no single row can tell, such as its decimal mark."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal

from app.tables.sheet import Sheet
from app.tables.spelling import Mark, read_number
from core.columns import is_placeholder
from core.errors import InputError

# "." and "," are numbers that only this decimal mark can read. "1.234" and "1,234" are those that either can.
# A "placeholder" is a spreadsheet's error or a dash. Other text is "words" if it has no digit.
Form = Literal["empty", "missing", "placeholder", "words", "text", "whole", ".", ",", "1.234", "1,234"]

# A column with more different cells than this is not a short list of levels.
FEW_VALUES = 30
# So small a share of cells with the other decimal mark, or with words, is a matter of typing errors.
STRAY_SHARE = 0.05

_ROUND = re.compile(r"\.\d\d0(?![\d.])")
_SHAPES = str.maketrans("0123456789\1", "11111111110")


class Survey:
    """A survey counts the rows, and the forms that each column's cells take.

    `faulty` has the numbers of the rows that cannot be trusted, counted from 0.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.rows, self.faulty = 0, list[int]()
        self.forms: list[Counter[Form]] = [Counter() for _ in sheet.names]
        self._has_long_fractions = [False] * len(sheet.names)
        # For each column, the number of cells such as 1.250, which have two readings and end in a zero.
        self._round_counts = [0] * len(sheet.names)
        self._values: list[set[str]] = [set() for _ in sheet.names]
        for block in sheet.blocks():
            self.faulty += sorted(self.rows + index for index in block.faults)
            self.rows += len(block.lines)
            for column, cells in enumerate(block.columns):
                forms, values = self.forms[column], self._values[column]
                sound = [c for i, c in enumerate(cells) if i not in block.faults] if block.faults else cells
                for shape, count in _shapes(sound).items():
                    forms[form := _form(shape)] += count
                    if form in (".", ",") and re.search(rf"[{form}]\d{{3}}", shape):
                        self._has_long_fractions[column] = True
                if forms["1.234"] and not forms["."]:
                    self._round_counts[column] += len(_ROUND.findall("\0".join(sound)))
                if len(values) <= FEW_VALUES:
                    values.update(sound)

    def names(self) -> dict[int, str]:
        """Return the columns' names by position. A column without one gets its number, unless it is empty."""
        return {
            column: name or f"column {column + 1}"
            for column, (name, forms) in enumerate(zip(self.sheet.names, self.forms, strict=True))
            if name or forms.total() > forms["empty"]
        }

    def holds_numbers(self, column: int) -> bool:
        """Return whether a column has numbers, perhaps with typing errors, and not levels such as 3+."""
        forms = self.forms[column]
        text = forms["text"] + forms["words"]
        numbers = forms.total() - text - forms["missing"] - forms["empty"] - forms["placeholder"]
        are_few = forms["text"] <= max(1, numbers / 100) and text <= max(1, STRAY_SHARE * numbers)
        return not text or (numbers > text and (are_few or len(self._values[column]) > FEW_VALUES))

    def has_two_readings(self, column: int) -> bool:
        """Return whether a column has numbers like 1.234, and none like 0.234 to show three decimals."""
        forms = self.forms[column]
        return bool(forms["1.234"] or forms["1,234"]) and not self._has_long_fractions[column]

    def doubt_of_thousands(self, column: int) -> InputError | None:
        """Return an error for a column whose own values suggest that its points separate thousands.

        That is so if every point stands before three digits, and either the third digit is always 0, or the
        column also has numbers such as 950 or 1.250.000. A program that writes 48 as 48.000 writes neither.
        """
        forms, rounds = self.forms[column], self._round_counts[column]
        is_doubtful = rounds == forms["1.234"] or (rounds and forms["whole"]) or forms[","]
        if forms["."] or not forms["1.234"] or not is_doubtful:
            return None
        cause = (
            "the column's numbers look like thousands. Save it without thousands separators or spare zeros"
        )
        return self._doubt(column, {"1.234"}, cause)

    def decimal_mark(self, columns: Collection[int]) -> Mark:
        """Return the decimal mark that most numbers in these columns need, or refuse a doubtful file."""
        total: Counter[Form] = sum((self.forms[column] for column in columns), Counter())
        mark: Mark = "," if total[","] > total["."] else "."
        other: Mark = "." if mark == "," else ","
        mixed = total[other] > 1 + STRAY_SHARE * total[mark] or total[other] == total[mark] > 0
        for column in columns:
            forms = self.forms[column]
            doubtful: set[Form] = {"1.234", "1,234"}
            if self.sheet.delimiter == "," and mark == ".":
                # Whatever separates cells with commas and shows no habit of decimal commas writes points.
                doubtful.remove("1.234")
            if mixed or forms[other] > STRAY_SHARE * forms[mark]:
                cause = "the file has both decimal points and decimal commas. Use one of them throughout"
            elif not total[mark]:
                cause = "no other number settles it. Save the file without thousands separators, with commas "
                cause += "between the cells and decimal points"
            else:
                continue
            if any(forms[form] for form in doubtful):
                raise self._doubt(column, doubtful, cause)
        return mark

    def _doubt(self, column: int, doubtful: set[Form], cause: str) -> InputError:
        line = next(
            line
            for block in self.sheet.blocks()
            for index, (line, cell) in enumerate(zip(block.lines, block.columns[column], strict=True))
            if index not in block.faults and doubtful.intersection(map(_form, _shapes([cell])))
        )
        doubt = "the separator in this number could mark decimals or thousands"
        return InputError(self.names()[column], f"Line {line}: {doubt}, and {cause}.")


def _shapes(cells: Sequence[str]) -> Counter[str]:
    """Count the cells by shape, in which each digit but a leading zero is 1. A column has few shapes."""
    text = re.sub(r"0(?<![\d.,]0)", "\1", "\0".join(cells)).translate(_SHAPES)
    return Counter(text.split("\0") if cells else ())


@lru_cache(maxsize=512)
def _form(shape: str) -> Form:
    point, comma = read_number(shape, "."), read_number(shape, ",")
    if math.isnan(point):
        return "missing" if shape.strip() else "empty"
    if math.isinf(point) and math.isinf(comma):
        return "placeholder" if is_placeholder(shape) else "text" if re.search(r"\d", shape) else "words"
    if math.isinf(point):
        return ","
    if math.isinf(comma):
        return "."
    if point == comma:
        return "whole"
    return "1.234" if "." in shape else "1,234"
