"""The one reader of tables, as people and programs save them: CSV, Excel workbooks and Parquet.

`docs/csv.md` lists what it accepts.

Every function takes a seekable binary file and leaves it open. A file that cannot be used raises an
`InputError`, which gives the line and the cause but never a cell's content.
"""
