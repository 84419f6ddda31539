"""Rows of cells as the readers of workbooks and Parquet files give them, and the limits on their size."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from core.errors import InputError, require

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 100_000_000
MAX_COLUMNS = 5000
# A stored number that is written like this gets a fourth decimal, so that 1.234 is never read as 1,234.
THREE_DECIMALS = r"^(-?[1-9]\d{0,2}\.\d{3})$"


class Line(NamedTuple):
    """One row of a file, with the number that an editor or a spreadsheet shows for it."""

    number: int
    cells: list[str]


class Percentage(str):
    """A number that its workbook shows as a percentage. The text is what the cell holds: 0.31 for 31%."""

    __slots__ = ()


class Worksheet(NamedTuple):
    """A table whose `rows` can be read any number of times. Empty rows are left out.

    `starts_with_header` is true if the format itself says which row has the columns' names.
    """

    name: str
    rows: Callable[[], Generator[Line]]
    starts_with_header: bool = False


def check_size(size: int, cells: int = 0) -> None:
    """Refuse a file that unpacks to too many bytes or cells."""
    advice = "Split it, leave columns out, or save it as CSV."
    require(
        size <= MAX_UNPACKED_BYTES,
        "",
        f"Unpacked, the file has more than {MAX_UNPACKED_BYTES // 2**20} MiB. {advice}",
    )
    require(cells <= MAX_CELLS, "", f"The file has more than {MAX_CELLS:,} cells. {advice}")


@contextmanager
def refusing_damage(message: str) -> Iterator[None]:
    """Turn whatever a library raises for a damaged file into `message`, since its own may quote a cell."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # A stored file is read from the database, whose failure is no fault of the file.
        if type(error).__module__.startswith(("sqlalchemy", "model_store")):
            raise
        raise InputError("", message) from None
