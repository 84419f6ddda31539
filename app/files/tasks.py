"""Read the top of an uploaded table in the sandbox, to list its columns or to refuse a bad label at once."""

from contextlib import closing
from itertools import islice

from app.pool.workspace import Workspace
from app.tables.sheet import Sheet
from core.columns import find_name
from core.errors import inside
from model_store.files import open_file

TOP_BLOCKS = 10


def column_names(workspace: Workspace, file_id: str) -> list[str]:
    with open_file(workspace.database, file_id) as stream, inside("file_id"):
        return list(filter(None, Sheet(stream).names))


def require_label(workspace: Workspace, file_id: str, label: str) -> None:
    with open_file(workspace.database, file_id) as stream:
        with inside("file_id"):
            sheet = Sheet(stream)
        names = list(filter(None, sheet.names))
        column = sheet.names.index(find_name(label, names, "label"))
        with inside("file_id"), closing(sheet.blocks()) as blocks:
            for block in islice(blocks, TOP_BLOCKS):
                block.refuse_nul(column)
