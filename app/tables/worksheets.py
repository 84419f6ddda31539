"""Choose the sheet of a workbook that holds the table."""

from collections.abc import Sequence
from contextlib import closing
from itertools import islice, pairwise

from app.tables.spelling import is_number
from core.columns import fold
from core.errors import InputError, require
from core.table_files import Line, Worksheet


def top_rows(sheet: Worksheet, count: int) -> list[Line]:
    """Return a sheet's first rows, all of one width, as they would be in a CSV file saved from it."""
    with closing(sheet.rows()) as rows:
        top = list(islice(rows, count))
    width = max((len(line.cells) for line in top), default=0)
    return [Line(number, cells + [""] * (width - len(cells))) for number, cells in top]


def choose_worksheet(
    sheets: Sequence[Worksheet], count: int, wanted: set[str], is_dictionary: bool
) -> Worksheet:
    """Return the sheet whose first `count` rows fit best, or refuse a workbook in which two fit alike.

    The best sheet has most of the `wanted` names in one row or, for a data dictionary, in one column. Where
    no sheet has any, it is the one with most rows of numbers.
    """
    tops, errors = [], []
    for sheet in sheets:
        try:
            tops.append(top_rows(sheet, count))
        except InputError as error:
            errors.append(error)
            tops.append([])
    fits = [_most_names(top, wanted, is_dictionary) for top in tops]
    # A sheet that cannot be read, such as a summary of formulas, matters unless another has all the names.
    if errors and not (wanted and max(fits) == len(wanted)):
        raise errors[0]
    require(any(tops), "", "The file is empty.")
    if any(fits):
        rivals = [index for index, fit in enumerate(fits) if fit == max(fits)]
    else:
        sizes = [len(top) / count + sum(map(_is_record, top)) for top in tops]
        best = tops[sizes.index(max(sizes))]
        rivals = [i for i, top in enumerate(tops) if 2 * sizes[i] > max(sizes) or _share_header(top, best)]
    names = ", ".join(f"'{sheets[index].name}'" for index in rivals)
    cause = f"The table could be on any of these sheets: {names}."
    require(len(rivals) == 1, "", f"{cause} Hide the others, or copy their rows into one sheet.")
    return sheets[rivals[0]]


def _most_names(top: Sequence[Line], wanted: set[str], by_column: bool) -> int:
    rows = [line.cells for line in top]
    runs = zip(*rows, strict=True) if by_column else rows
    return max((len(wanted.intersection(map(fold, cells))) for cells in runs), default=0)


def _is_record(line: Line) -> bool:
    return sum(bool(cell.strip()) for cell in line.cells) > 1 and any(map(is_number, line.cells))


def _share_header(one: Sequence[Line], other: Sequence[Line]) -> bool:
    """Return whether two sheets have the same row above their first numbers, as sheets for each month do."""
    headers = [
        next((above.cells for above, line in pairwise(top) if _is_record(line)), None) for top in (one, other)
    ]
    return headers[0] is not None and headers[0] == headers[1]
