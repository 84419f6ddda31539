"""The one reader of CSV files, as people and spreadsheets save them. `docs/csv.md` lists what it accepts.

Every function takes a seekable binary file and leaves it open. A file that cannot be used raises an
`InputError`, which gives the line and the cause but never a cell's content.
"""

from core.tables.columns import Column, Table, read_table
from core.tables.records import Record, Records, read_points

__all__ = ["Column", "Record", "Records", "Table", "read_points", "read_table"]
