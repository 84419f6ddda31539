"""Read a table as columns of numbers or levels, where there is no schema yet."""

from collections import defaultdict
from collections.abc import Collection
from typing import IO

import numpy as np

from app.tables.levels import cell_codes, text_column
from app.tables.records import MAX_BAD_SHARE
from app.tables.sheet import Sheet
from app.tables.spelling import read_numbers
from app.tables.survey import Survey
from core.columns import Column, Table, fold
from core.errors import require
from core.features.feature import FLOAT32_MAX


def read_table(stream: IO[bytes], text: Collection[str] = (), expected: Collection[str] = ()) -> Table:
    """Read a whole file, at eight bytes a cell. Rows of the wrong length are skipped, with a note.

    The columns named in `text` have levels even where these look like numbers, so `007` keeps its zeros.
    The `expected` names help to find the header, and the sheet of a workbook.
    """
    survey = Survey(Sheet(stream, expected))
    return read_columns(survey, survey.names().values(), text)


def read_columns(survey: Survey, wanted: Collection[str], text: Collection[str] = ()) -> Table:
    """Like `read_table`, for the columns of these exact names in a file that has been surveyed."""
    sheet, names = survey.sheet, survey.names()
    require(survey.rows, "", f"The file has no rows below its header on line {sheet.header_line}.")
    forced = set(map(fold, text))
    texts: dict[int, dict[str, int]] = {
        source: {}
        for source, name in names.items()
        if fold(name) in forced or not survey.holds_numbers(source)
    }
    mark = survey.decimal_mark([source for source in names if source not in texts])
    names, parts = {source: name for source, name in names.items() if name in wanted}, defaultdict(list)
    lines, first = [], ""
    for block in sheet.blocks():
        bad = sorted(block.faults)
        if bad and not first:
            first = f"The first is on line {block.lines[bad[0]]}. {block.faults[bad[0]]}"
        lines.append(np.delete(block.lines, bad))
        for source in names:
            if source in texts:
                block.refuse_nul(source)
            cells = block.columns[source]
            values = cell_codes(cells, texts[source]) if source in texts else read_numbers(cells, mark)
            parts[source].append(np.delete(values, bad))
    skipped = survey.rows - sum(map(len, lines))
    notes = [f"{skipped:,} of {survey.rows:,} rows cannot be used. {first}"] if skipped else []
    require(skipped < survey.rows and skipped <= max(1, MAX_BAD_SHARE * survey.rows), "", "".join(notes))
    columns = []
    for source, name in names.items():
        values = np.concatenate(parts.pop(source))
        if source in texts:
            columns.append(text_column(name, values.astype(int), list(texts[source]), notes))
        else:
            columns.append(Column(name, np.where(np.abs(values) > FLOAT32_MAX, np.inf, values)))
    numeric = [source for source in names if source not in texts and mark == "."]
    doubts = {names[source]: doubt for source in numeric if (doubt := survey.doubt_of_thousands(source))}
    return Table(columns, np.concatenate(lines), notes, doubts)
