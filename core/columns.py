"""A table of past applicants as typed columns, and how names and missing values are spelled in one."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from core.arrays import Array
from core.errors import InputError, require

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
BOOLEANS = {"false": 0.0, "true": 1.0}

# The errors that a spreadsheet writes in a cell: `#VALUE!`, `#DIV/0!` and their like in any language, the
# `###` of a column that is too narrow for its number, and the codes of LibreOffice Calc.
_ERROR = re.compile(r"#[¡¿]?[^\W\d_][\w/ .]*[!?]|#(?:nv|n/[bd]|error|getting_data)|#{3,}|err:\d{3}", re.I)
DASH = re.compile(r"[-‐‑‒–—−]{1,3}")


@dataclass(frozen=True)
class Column:
    """One column of a table. Its values are numbers or, if it has `levels`, indices into those.

    A value is NaN where it is missing, and infinite where a column of numbers holds something else.
    """

    name: str
    values: Array
    levels: Sequence[str] = ()


@dataclass(frozen=True)
class Table:
    """Columns of equal length, each row's line in the file, and notes on what the reader passed over.

    `doubts` has an error for each column whose numbers may have been misread, such as 48.000 as 48.
    """

    columns: Sequence[Column]
    lines: NDArray[np.int64]
    notes: Sequence[str] = ()
    doubts: Mapping[str, InputError] = field(default_factory=dict)

    def refuse_doubts(self, names: Iterable[str]) -> None:
        """Raise the error of the first of these columns that is in doubt."""
        wanted = set(map(fold, names))
        for name, doubt in self.doubts.items():
            if fold(name) in wanted:
                raise doubt

    def column(self, name: str, field: str) -> Column:
        """Return the column that a user typed, or raise an error on `field` with the choices."""
        by_name = {column.name: column for column in self.columns}
        return by_name[find_name(name, list(by_name), field)]


def fold(text: str) -> str:
    """Return text in a form for comparing names, which ignores letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def find_name(name: str, names: Sequence[str], field: str) -> str:
    """Return the one of `names` that a user means by `name`, or raise an error on `field`."""
    found = [name] if name in names else [other for other in names if fold(other) == fold(name)]
    if not found:
        raise InputError(field, f"No column is named '{name}'. Choose from: {', '.join(names) or 'none'}.")
    require(len(found) == 1, field, f"'{name}' could be any of {', '.join(found)}. Give its exact case.")
    return found[0]


def is_placeholder(cell: str) -> bool:
    """Return whether a cell holds a spreadsheet's error or a lone dash where a value should be."""
    return bool(_ERROR.fullmatch(cell.strip()) or DASH.fullmatch(cell.strip()))
