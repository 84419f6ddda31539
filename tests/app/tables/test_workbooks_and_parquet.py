import datetime
import decimal
import io
import random
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from app.tables.records import Records
from app.tables.sheet import Sheet
from app.tables.table import read_table
from core.errors import InputError
from core.features.schema import Schema
from core.models.model import Model
from core.table_files import cells, text

SCHEMA = Schema.from_json(
    [
        {"name": "income", "min": 0, "max": 1e5, "nullable": True},
        {"name": "home", "kind": "category", "values": ["rent", "café"]},
    ]
)
DAY = datetime.datetime(2024, 3, 1)
TABLE = [["id", "day", "home", "income"], ["007", DAY, "rent", 48.125], ["008", DAY, "café", None]]
TABLE += [["009", DAY, "rent", 51000]]
NOTES = [["About this file"], ["income", "Monthly income"], ["home", "Housing"]]


def workbook(hidden=(), number_format=None, **sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd.mm.yyyy"}) as book:
        style = number_format and book.add_format({"num_format": number_format})
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, style)
            if name in hidden:
                sheet.hide()
    return stream


def parquet(columns, **options):
    stream = io.BytesIO()
    pq.write_table(pa.table(columns), stream, **options)
    return stream


def rewritten(stream, part, old, new):
    result = io.BytesIO()
    with zipfile.ZipFile(stream) as source, zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            content = source.read(name)
            assert part not in name or old in content
            target.writestr(name, content.replace(old, new) if part in name else content)
    return result


def from_pandas():
    frame = pd.DataFrame(TABLE[1:], columns=TABLE[0], index=[9, 4, 7]).astype({"home": "category"})
    return io.BytesIO(frame.to_parquet())


FILES = {
    "workbook": lambda: workbook(Data=TABLE),
    "title and a note": lambda: workbook(Data=[["Declines"], [], *TABLE[:3], [*TABLE[3], None, "check"]]),
    "several sheets": lambda: workbook(Notes=NOTES, Empty=[], Data=TABLE, Old=TABLE, hidden=["Old"]),
    "wrong dimension": lambda: rewritten(workbook(Data=TABLE), "sheet1.xml", b'"A1:D4"', b'"A1:A1"'),
    "parquet": lambda: parquet({name: values for name, *values in zip(*TABLE, strict=True)}),
    "parquet from pandas": from_pandas,
}


@pytest.mark.parametrize("name", FILES)
def test_a_stored_table_reads_as_it_was_written(name):
    records = list(Records(FILES[name](), SCHEMA))
    assert [record.row for record in records] == [{"income": row[3], "home": row[2]} for row in TABLE[1:]]
    assert [record.extras for record in records] == [{"id": row[0], "day": "2024-03-01"} for row in TABLE[1:]]
    table = read_table(FILES[name]())
    np.testing.assert_array_equal(table.column("income", "").values, [48.125, np.nan, 51000])
    assert not table.doubts


def test_parquet_columns_of_every_type_are_read():
    columns = {
        "income": [decimal.Decimal("48.000")],
        "home": [b"rent"],
        "tags": [[1, 2]],
        "flag": [True],
        "small": pa.array([0.1], pa.float32()),
        "nothing": [None],
    }
    [record] = Records(parquet(columns), SCHEMA)
    assert record.row == {"income": 48, "home": "rent"}
    assert [record.extras[name] for name in ("flag", "small", "nothing")] == ["True", "0.1", ""]


def test_a_dictionary_is_found_beside_the_data():
    sheet = Sheet(workbook(Data=TABLE, Notes=NOTES), described=SCHEMA.names)
    assert sheet.names == ["income", "Monthly income"]


@pytest.mark.parametrize("read", [read_table, lambda stream: Records(stream, SCHEMA)])
def test_sheets_that_fit_alike_are_named(read):
    with pytest.raises(InputError, match="any of these sheets: 'March', 'April'"):
        read(workbook(March=TABLE + TABLE[1:] * 9, Notes=NOTES, April=TABLE[:2]))


def test_a_formula_gives_its_saved_value_and_never_a_silent_blank():
    stream = workbook(Data=[["income", "home"], ["=1+1", "rent"]])
    with pytest.raises(InputError, match="Cell A2 has a formula that was never computed"):
        Records(stream, SCHEMA)
    stream = rewritten(stream, "xl/workbook.xml", b' fullCalcOnLoad="1"', b"")
    [record] = Records(rewritten(stream, "sheet1.xml", b"</f><v>0", b"</f><v>2"), SCHEMA)
    assert record.row["income"] == 2
    [record] = Records(rewritten(stream, "sheet1.xml", b"><f>1+1</f><v>0", b' t="e"><v>#DIV/0!'), SCHEMA)
    assert "spreadsheet's error" in str(record.error)


@pytest.mark.parametrize(
    ("cell", "unit", "most", "expected"),
    [
        ("13.56%", "percent", 100, 13.56),
        ("13.56%", "share", 1, 0.1356),
        ("13,56 %", "share", 1, 0.1356),
        ("(5%)", "percent", 100, -5),
        ("1,250%", "percent", 100, None),
        ("%", "percent", 100, None),
        ("31%", None, 1, None),
        ((0.07, "0%"), "percent", 100, 7),
        ((0.07, "0%"), "share", 1, 0.07),
        ((0.07, "0%"), None, 1, 0.07),
        ((0.07, "0%"), None, 100, None),
        ((7, '0"%"'), "percent", 100, 7),
    ],
)
def test_a_percentage_is_read_where_the_unit_settles_it(cell, unit, most, expected):
    schema = Schema.from_json([{"name": "rate", "min": -9, "max": most, "unit": unit}])
    if isinstance(cell, str):
        stream = io.BytesIO(f"id;rate\nA;{cell}\n".encode())
    else:
        stream = workbook(Data=[["id", "rate"], ["A", cell[0]]], number_format=cell[1])
    [record] = Records(stream, schema)
    assert "percent sign" in str(record.error) if expected is None else record.row == {"rate": expected}


@pytest.mark.parametrize(
    ("values", "is_doubtful"),
    [
        ("48.000 1.250", True),
        ("48.317 950 1.250", True),
        ("48.317 " * 30 + "1.250.000", True),
        ("6.125 7.000 5.250", False),
        ("48.000 0.250", False),
        ("1.125 2 1.5", False),
        ("1.125 2", False),
    ],
)
def test_points_that_look_like_thousands_put_a_column_in_doubt(values, is_doubtful):
    table = read_table(io.BytesIO("\n".join(["a,b", *(f"{v},0.5" for v in values.split())]).encode()))
    assert list(table.doubts) == ["a"] * is_doubtful


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("note", ["£5", "½", "Müller", "€€€€"])
def test_the_encoding_is_found_wherever_the_first_accent_stands(monkeypatch, encoding, note):
    monkeypatch.setattr(text, "SAMPLE_BYTES", 16)
    for padding in range(20):
        content = f"income,home,note\n1,rent,{'x' * padding}{note}\n".encode(encoding)
        [record] = Records(io.BytesIO(content), SCHEMA)
        assert record.extras == {"note": "x" * padding + note}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: workbook(Data=TABLE * 2000), "Unpacked"),
        (lambda: workbook(Data=[TABLE[0], *[["x" * 30_000, 1, "rent", 1]] * 50]), "Unpacked"),
        (lambda: parquet({"income": [1] * 50, "home": ["x" * 30_000] * 50}), "Unpacked"),
        (lambda: parquet({"income": [1] * 60_000, "home": ["rent"] * 60_000}), "more than 100,000 cells"),
        (lambda: rewritten(workbook(Data=TABLE), "sheet1.xml", b'row r="4"', b'row r="9999999999"'), "rows"),
        (lambda: workbook(**{f"S{number}": [] for number in range(101)}), "more than 100 sheets"),
        (lambda: io.BytesIO(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), "old .xls workbook, or has a password"),
        (lambda: io.BytesIO(workbook(Data=TABLE).getvalue()[:-40]), "not a readable workbook"),
        (lambda: io.BytesIO(from_pandas().getvalue()[:-40]), "not a readable Parquet"),
        (lambda: workbook(Data=[]), "empty"),
    ],
)
def test_a_file_that_is_too_large_or_damaged_is_refused(monkeypatch, make, message):
    monkeypatch.setattr(cells, "MAX_UNPACKED_BYTES", 2**19)
    monkeypatch.setattr(cells, "MAX_CELLS", 100_000)
    monkeypatch.setattr("core.table_files.workbook.MAX_ROWS", 10_000)
    with pytest.raises(InputError, match=message):
        Records(make(), SCHEMA)


@pytest.mark.parametrize("name", ["workbook", "parquet"])
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name):
    generator, sound, refused = random.Random(0), FILES[name]().getvalue(), 0
    for _ in range(60):
        content = bytearray(sound)
        content[generator.randrange(len(content))] = generator.randrange(256)
        try:
            list(Records(io.BytesIO(content), SCHEMA))
        except InputError:
            refused += 1
    assert 0 < refused < 60


CARD = [["feature", "bin", "points"], ["home", "café", 1.125], ["home", "rent", 20]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: workbook(Notes=NOTES, Card=[["Our card"], [], *CARD]).getvalue(),
        lambda: parquet({name: values for name, *values in zip(*CARD, strict=True)}).getvalue(),
        lambda: "feature;bin;points\nhome;café;1,1250\nhome;rent;20\n".encode("cp1252"),
        lambda: "feature\tbin\tpoints\nhome\tcafé\t1.1250\nhome\trent\t20\n".encode("utf-16"),
    ],
    ids=["workbook", "parquet", "windows-1252", "unicode text"],
)
def test_a_card_of_points_comes_in_the_same_files(make):
    model = Model(make(), Schema(SCHEMA.features[1:]), format="points", cutoff=10)
    assert model.predict(np.array([[0.0], [1.0]])).tolist() == [20, 1.125]
