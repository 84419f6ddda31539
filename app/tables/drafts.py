"""Read the table from which a model's features are drafted, and the lender's data dictionary."""

from collections.abc import Collection
from typing import IO

from app.tables.sheet import Sheet
from app.tables.table import read_table
from core.columns import Table, fold
from core.drafting import ModelInputs
from core.errors import renamed, require
from core.input_names import match_inputs

# How the header of a dictionary's descriptions begins.
HEADINGS = ("descri", "defini", "meaning", "beschreibung", "bedeutung", "significado")


def read_table_for(stream: IO[bytes], inputs: ModelInputs | None = None) -> Table:
    """Read a table to draft from. A column that the model takes as text is text, even if it has numbers."""
    inputs = inputs or ModelInputs()
    with renamed({"": "inputs"}):
        matched = match_inputs(inputs.names, Sheet(stream, inputs.names).names) if inputs.text else {}
        return read_table(stream, [matched.get(name, name) for name in inputs.text], inputs.names)


def read_dictionary(stream: IO[bytes], names: Collection[str]) -> dict[str, str]:
    """Return the description of each of these columns that a data dictionary has.

    The dictionary's own headers can be anything. Its names are in the column that has most of `names`, and
    its descriptions in the one that is headed so, or else in the one with the most text.
    """
    with renamed({"": "dictionary"}):
        sheet = Sheet(stream, described=names)
        # A dictionary may have no header, so that row is an entry too.
        rows = [sheet.names, *(row for block in sheet.blocks() for row in zip(*block.columns, strict=True))]
    columns, wanted = list(zip(*rows, strict=False)), set(map(fold, names))
    keys = max(columns, key=lambda cells: len(wanted.intersection(map(fold, cells))))
    others = [cells for cells in columns if cells is not keys]
    require(others, "dictionary", "It needs a column of names and a column of their descriptions.")
    texts = max(others, key=lambda cells: (fold(cells[0]).startswith(HEADINGS), sum(map(len, cells))))
    found = {key: text for key, text in reversed(list(zip(keys, texts, strict=True))) if fold(key) in wanted}
    require(found, "dictionary", f"It describes none of the features, such as {next(iter(names))}.")
    return found
