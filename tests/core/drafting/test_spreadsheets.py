"""Files as spreadsheets save them, and columns that are mostly one value."""

import io

import numpy as np
import pandas as pd
import pytest

from app.tables.examples import read_examples
from app.tables.records import Records
from app.tables.table import read_table
from core.drafting import ModelInputs
from core.errors import InputError
from core.features.schema import Schema
from tests.core.drafting.files import draft_from_file

SCHEMA = Schema.from_json([{"name": name, "min": 0, "max": 100} for name in ("income", "late_fee")])
DAYS = pd.Series(pd.date_range("2023-11-20", periods=60, freq="3D").repeat(2))


def as_file(**columns):
    return io.BytesIO(pd.DataFrame(columns).to_csv(index=False).encode())


def records(text):
    return Records(io.BytesIO(text.encode()), SCHEMA)


@pytest.mark.parametrize(
    ("cell", "count"),
    [
        (cell, 90)
        for cell in ("#VALUE!", "#DIV/0!", "#NAME?", "#WERT!", "#¡VALOR!", "####", "Err:502", "-", "–")
    ]
    + [("unknown", 12), ("n.a.", 12)],
)
def test_stray_cells_leave_a_column_of_numbers_one_and_are_named(cell, count):
    late = [number % 4 for number in range(600)]
    late[5 : 5 + count] = [cell] * count
    file = as_file(late=late, income=np.arange(600) % 50)
    found = draft_from_file(file)
    assert (found.features[0]["kind"], found.features[0]["max"]) == ("integer", 3)
    assert any(f"late: passed over {count} cells" in note and "line 7" in note for note in found.notes)
    [notice] = Records(file, Schema.from_json(found.features)).sample().notices
    assert notice.message.startswith(f"Left out {count} of 600 rows. The first is on line 7. late: ")


def test_advice_never_moves_a_category_to_an_error_or_a_dash():
    [fields, _] = draft_from_file(as_file(home=["own", "#REF!", "rent", "-"] * 5, x=[1, 2] * 10)).features
    assert fields["special_values"] == ["#REF!", "-"]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y-%m", "%b-%Y", "%b-%y", "%d-%b-%y", "%B %d, %Y"),
        *("%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%A, %d %B %Y", "%d%b%Y", "%Y%m%d"),
    ],
)
def test_dates_are_left_out_with_a_note(form):
    found = draft_from_file(as_file(issue_date=DAYS.dt.strftime(form), income=np.arange(120) % 50))
    assert [fields["name"] for fields in found.features] == ["income"]
    assert "Left out as dates: issue_date." in found.notes


@pytest.mark.parametrize("levels", [["1-5", "6-10"], ["36 months", "60 months"], ["may", "jun"], [0, 1]])
def test_levels_and_numbers_that_resemble_dates_stay(levels):
    assert len(draft_from_file(as_file(up_to_date=levels * 9, x=range(0, 36, 2))).features) == 2


def test_a_date_that_the_model_takes_is_frozen():
    file = as_file(opened=DAYS.dt.strftime("%b-%Y"), income=np.arange(120) % 50, bad=np.arange(120) % 2)
    for inputs in (ModelInputs(["opened", "income"], ["opened"]), ModelInputs(width=8)):
        assert draft_from_file(file, inputs=inputs).features[0]["change"] == "none"


def test_a_training_leaves_out_dates_that_never_repeat():
    file = as_file(day=DAYS.unique().strftime("%d/%m/%Y"), income=np.arange(60) % 9, bad=np.arange(60) % 2)
    assert read_examples(file, "bad", 0).schema.names == ["income"]


@pytest.mark.parametrize("cell", ["$-", " $ -   ", "- €", "£–"])
def test_an_accounting_zero_is_zero(cell):
    sample = records(f"income,late_fee\n5,{cell}\n6,$2.50\n").sample()
    assert (sample.points.tolist(), sample.notices) == ([[5, 0], [6, 2.5]], [])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("0.1²", "superscript"), ("10³", "superscript"), ("1½", "fraction"), ("-", "dash"), ("#NUM!", "error")],
)
def test_a_cell_that_is_no_plain_number_gives_its_cause(cell, cause):
    first, _ = records(f"income,late_fee\n5,{cell}\n6,2.5\n")
    assert first.row is None and cause in str(first.error)


@pytest.mark.parametrize(
    "second",
    [
        "income,late_fee\n3,4\n",
        '"income","late_fee"\r\n3,4\r\n',
        "Income, Late Fee\n3,4\n",
        "late_fee,income\n4,3\n",
        "sep=,\nincome,late_fee\n3,4\n",
    ],
)
def test_joined_files_read_as_one(second):
    text = f"\ufeffincome,late_fee\n1,2\n\ufeff{second}\ufeffincome,late_fee\n5,6\n"
    assert [list(record.row.values()) for record in records(text)] == [[1, 2], [3, 4], [5, 6]]
    assert read_table(io.BytesIO(text.encode())).columns[0].values.tolist() == [1, 3, 5]


def test_joined_files_with_different_columns_are_refused():
    with pytest.raises(InputError, match="Line 3 is another header"):
        records("income,late_fee,age\n1,2,30\nincome,debt,late_fee\n1,2,3\n")


def test_a_row_of_units_below_the_header_is_no_applicant():
    text = "income,debt,home\n(USD),(USD),(kind)\n5,1,own\n6,2,rent\n7,4,own\n"
    table = read_table(io.BytesIO(text.encode()))
    assert (table.lines.tolist(), table.columns[2].levels) == ([3, 4, 5], ["own", "rent"])
    assert "line 2" in table.notes[0] and "row of units" in table.notes[0]


def test_a_level_that_one_row_has_is_pointed_out():
    found = draft_from_file(as_file(home=["own", "rent"] * 15 + ["rent."], x=np.arange(31) % 4))
    assert any(note.startswith("home: ") and "line 32" in note for note in found.notes)


def test_serial_numbers_are_dates_only_under_a_name_that_suggests_it():
    serials = 45_292 + np.arange(40) % 20 * 7
    found = draft_from_file(as_file(opened=serials, income=serials, amount_issued=serials * 3))
    assert [fields["name"] for fields in found.features] == ["income", "amount_issued"]


@pytest.mark.parametrize("usual", [0, 500, 1000])
def test_the_scale_holds_however_many_rows_share_one_value(usual):
    for count in (0, 200, 300, 390, 410, 500, 590, 599, 600, 601, 700, 740):
        others = np.random.default_rng(count).uniform(0, 1000, 800 - count).round(2)
        fields = draft_from_file(as_file(x=[*[usual] * count, *others])).features[0]
        assert 700 <= fields["scale"] <= 1000, count
        assert fields["min"] < 150 and fields["max"] > 850
        assert fields.get("noise") == (0 if count > 400 else None)
