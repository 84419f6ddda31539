from datetime import date

import numpy as np
import pytest

from app.tables.dates import read_days
from core import InputError
from core.columns import Column

DAYS = [date(2011, 3, 1).toordinal(), date(2011, 12, 1).toordinal()]


def days_of(*cells):
    if isinstance(cells[0], str):
        return read_days(Column("issued", np.arange(len(cells), dtype=float), cells), "date_column").tolist()
    return read_days(Column("issued", np.array(cells, dtype=float)), "date_column").tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("2011-03-01", "2011-12-01T09:30:00Z"),
        ("2011-03", "2011/12/1 00:00"),
        ("Mar-2011", "Dec-11"),
        ("1 March 2011", "December 1st, 2011"),
        ("01.03.2011", "01.12.2011"),
        ("01/03/2011", "01/12/11"),
        ("3/1/2011", "12/1/2011"),
        (201103, 20111201),
        (40603, 40878.5),
    ],
)
def test_every_usual_spelling_gives_the_same_days(cells):
    assert days_of(*cells) == DAYS


def test_one_clear_date_decides_the_order_of_day_and_month_for_all():
    assert days_of("03/04/2011", "25/06/2011")[0] == date(2011, 4, 3).toordinal()
    assert days_of("03/04/2011", "06/25/2011")[0] == date(2011, 3, 4).toordinal()
    assert np.isnan(days_of("2011-03-01", "-")[1])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("03/04/2011", "05/06/2011"), "day or the month"),
        (("13/04/2011", "04/13/2011"), "others with the month"),
        (("soon", "2011-03-01"), "'soon' cannot be read"),
        (("March", "April"), "cannot be read"),
        ((3, 12), "cannot be read"),
        ((np.nan,), "empty"),
    ],
)
def test_what_is_no_clear_date_is_refused_with_its_cause(cells, cause):
    with pytest.raises(InputError, match=f"date_column.*{cause}"):
        days_of(*cells)
