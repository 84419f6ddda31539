"""Open the files that tables come in: text, Excel workbooks and Parquet. Every file is untrusted.

This package only turns bytes into text, or into rows of text. Finding the header and reading the cells is
left to its callers, so that these work alike for every kind of file.
"""

import os
from typing import IO

from core.errors import require
from core.table_files.cells import Line, Percentage, Worksheet
from core.table_files.text import NOT_TEXT, text_encoding

__all__ = ["NOT_TEXT", "ZIP", "Line", "Percentage", "Worksheet", "open_worksheets", "text_encoding"]

ZIP, PARQUET, OLE = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


def open_worksheets(stream: IO[bytes]) -> list[Worksheet] | None:
    """Return a workbook's visible sheets, or a Parquet file as one sheet. Return None for any other file."""
    stream.seek(0)
    head = stream.read(5)
    require(
        not head.startswith(OLE),
        "",
        "The file is an old .xls workbook, or has a password. Save it as .xlsx, without a password.",
    )
    # Each library takes a while to import, so only a file that needs it does so.
    if head.startswith(ZIP):
        from core.table_files.workbook import open_workbook

        return open_workbook(stream)
    if head.startswith(PARQUET) and not head[4:].decode("latin-1").isprintable() and head[4:] != b"\t":
        # Arrow's own allocator reserves 1 GiB at once, which counts against a worker's limit on memory.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        from core.table_files.parquet import open_parquet

        return [open_parquet(stream)]
    return None
