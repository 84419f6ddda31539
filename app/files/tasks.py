"""Read an uploaded table in the sandbox, to list its columns and values or to refuse a bad label at once."""

from contextlib import closing
from itertools import islice

import numpy as np

from app.files.schemas import MAX_VALUES, ColumnValues
from app.pool.workspace import Workspace
from app.tables.sheet import Sheet
from app.tables.table import read_table
from core.columns import find_name
from core.errors import inside
from model_store.files import open_file

TOP_BLOCKS = 10


def column_names(workspace: Workspace, file_id: str) -> list[str]:
    with open_file(workspace.database, file_id) as stream, inside("file_id"):
        return list(filter(None, Sheet(stream).names))


def column_values(workspace: Workspace, file_id: str, name: str) -> ColumnValues:
    from core.models.formats.fields import plain
    from core.models.outcomes import good_levels

    with open_file(workspace.database, file_id) as stream, inside("file_id"):
        table = read_table(stream)
    column = table.column(name, "column")
    distinct = np.unique(column.values[np.isfinite(column.values)]).tolist()
    if len(distinct) > MAX_VALUES:
        return ColumnValues(values=[], favorable_value=None)
    levels = [column.levels[int(value)] if column.levels else plain(value) for value in distinct]
    good = [str(levels[index]) for index in good_levels(column.name, levels, None)]
    return ColumnValues(values=list(map(str, levels)), favorable_value=good[0] if len(good) == 1 else None)


def require_label(workspace: Workspace, file_id: str, label: str) -> None:
    with open_file(workspace.database, file_id) as stream:
        with inside("file_id"):
            sheet = Sheet(stream)
        names = list(filter(None, sheet.names))
        column = sheet.names.index(find_name(label, names, "label"))
        with inside("file_id"), closing(sheet.blocks()) as blocks:
            for block in islice(blocks, TOP_BLOCKS):
                block.refuse_nul(column)
