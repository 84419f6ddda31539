import csv
import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.tables import sheet
from app.tables.records import Records, read_points
from app.tables.table import read_table
from core.errors import InputError
from core.features.schema import Schema

SCHEMA = Schema.from_json(
    [
        {"name": "monthly_income", "min": 0, "max": 1e5, "nullable": True},
        {"name": "late", "kind": "integer", "min": 0, "max": 20},
        {"name": "housing", "kind": "category", "values": ["rent", "own", "café"]},
    ]
)
HEADER = "id,monthly_income,late,housing\n"
BODY = "A,51000.5,0,rent\nB,,12,own\nC,-0.25,3,café\n"
CLEAN = HEADER + BODY
ROWS = [
    {"monthly_income": 51000.5, "late": 0, "housing": "rent"},
    {"monthly_income": None, "late": 12, "housing": "own"},
    {"monthly_income": -0.25, "late": 3, "housing": "café"},
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows-1252": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "decimal commas": EUROPEAN,
    "decimal commas and thousands": EUROPEAN.replace("51000", "51.000"),
    "thousands by spaces": EUROPEAN.replace("51000", "51\u202f000"),
    "quoted decimal commas": CLEAN.replace("51000.5", '"51000,5"').replace("-0.25", '"-0,25"'),
    "semicolons": CLEAN.replace(",", ";"),
    "sep line": "sep=;\n" + EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "header in another case": "id,Monthly Income,LATE,Housing\n" + BODY,
    "another order": "housing,late,id,monthly_income\nrent,0,A,51000.5\nown,12,B,\ncafé,3,C,-0.25\n",
    "padded": CLEAN.replace(",", " ,  ").replace("\n", " \n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n\n , ,,\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "padded to a sheet's width": CLEAN.replace("\n", "," * 16_380 + "\n"),
    "title": "Declines, March 2024\n\n" + CLEAN,
    "padded title": "Declines;;;\nRun on;2024-03-01;;\n" + EUROPEAN,
    "joined files": CLEAN.replace("B,", HEADER + "B,"),
    "whole number with a point": CLEAN.replace(",12,", ",12.0,"),
    "exponent": CLEAN.replace("51000.5", "5.10005E+04"),
    "money": CLEAN.replace("51000.5", '"$51,000.50"').replace("-0.25", "($0.25)"),
    "typeset minus": CLEAN.replace("-0.25", "−0.25"),
    "level in another case": CLEAN.replace("rent", "RENT"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    **{
        f"missing as {word}": CLEAN.replace("B,,", f"B,{word},") for word in ("NA", "?", "n/a", "NULL", "nan")
    },
}


def file(text):
    return io.BytesIO(text.encode() if isinstance(text, str) else text)


def read(text, schema=SCHEMA):
    return list(Records(file(text), schema))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(spelling):
    records = read(SPELLINGS[spelling])
    assert [record.row for record in records] == ROWS
    assert [record.extras for record in records] == [{"id": "A"}, {"id": "B"}, {"id": "C"}]
    assert [record.number for record in records] == [0, 1, 2]
    assert all(type(record.row["late"]) is int for record in records)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_it_does_so_without_a_schema_too(spelling):
    table = read_table(file(SPELLINGS[spelling]))
    assert len(table.columns) == 4
    np.testing.assert_array_equal(table.column("monthly_income", "").values, [51000.5, np.nan, -0.25])
    np.testing.assert_array_equal(table.column("late", "").values, [0, 12, 3])
    housing = table.column("housing", "")
    assert [housing.levels[int(index)].lower() for index in housing.values] == ["rent", "own", "café"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows below its header on line 1"),
        (CLEAN.encode() + b"\x81\x8d", "not text in one of"),
        ((CLEAN + BODY * 2000).encode() + BODY.encode("cp1252"), "not text in one of"),
        (CLEAN.replace("é", "e").encode("utf-16-le"), "not text in one of"),
        (BODY, "Line 1 holds numbers"),
        (CLEAN.replace("late", "tardy"), "late: The header on line 1 has no such column"),
        (CLEAN.replace("id", "late"), "Line 1: columns 1 and 3 .* same name"),
        (CLEAN.replace("late", "Late").replace("id", "LATE"), "late: Line 1: .* ambiguous in column 1 and 3"),
        (CLEAN.replace("B,", '"B,'), "Line 3: a quote is not closed"),
        (HEADER + 'A,5,0,own\nB,"1,234",0,own\n', "monthly_income: Line 3: .* decimals or thousands"),
        (HEADER.replace(",", ";") + "A;1.234;0;own\n", "monthly_income: Line 2: .* decimals or thousands"),
        (EUROPEAN + "D;0.5;0;own\nE;2.5;0;own\nF;1.234;0;own\n", "Line 7: .* both decimal points and"),
        (HEADER + "x" * 1_000_001, "longer than 1,000,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_in_doubt_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        Records(file(content), SCHEMA)


@pytest.mark.parametrize(
    ("line", "field", "message"),
    [
        ("D,secret,0,own", "monthly_income", "Not a number"),
        ("D,31%,0,own", "monthly_income", "percent sign"),
        ("D,1_000,0,own", "monthly_income", "Not a number"),
        ("D,inf,0,own", "monthly_income", "Not a number"),
        ("D,1e39,0,own", "monthly_income", "float32"),
        ('D,"7,5",0,own', "monthly_income", "decimal point"),
        ("D,1,2.5,own", "late", "whole number"),
        ("D,1,NA,own", "late", "not nullable"),
        ("D,1,0,secret", "housing", "Allowed: rent, own, café"),
        ("D,1,0", "", "Has 3 cells"),
        ("D,1,000,0,own", "", "Put quotes"),
    ],
)
def test_a_bad_row_names_its_column_and_the_others_go_on(line, field, message):
    bad, *others = read(HEADER + line + "\n" + BODY)
    assert (bad.row, bad.line, bad.extras) == (None, 2, {"id": "D"})
    assert [fault.field for fault in bad.error.faults] == [field]
    assert message in str(bad.error)
    assert "secret" not in str(bad.error)
    assert [record.row for record in others] == ROWS


def test_a_row_of_totals_is_not_an_applicant():
    assert "totals" in str(read(CLEAN + "Total,51000.25,15,rent\n")[-1].error)


def test_lines_count_breaks_inside_cells():
    records = read(CLEAN.replace("A,", '"two\nlines",'))
    assert [record.line for record in records] == [2, 4, 5]
    assert records[0].extras == {"id": "two\nlines"}


def test_a_late_row_settles_the_decimal_mark(monkeypatch):
    monkeypatch.setattr(sheet, "BLOCK_CELLS", 8)
    records = read(HEADER.replace(",", ";") + "A;1.234;0;own\n" * 150 + "B;0,5;0;own\n")
    assert [record.row["monthly_income"] for record in records] == [1234] * 150 + [0.5]


def test_a_level_wins_over_a_word_for_missing_and_numeric_levels_match_by_value():
    schema = Schema.from_json(
        [
            {"name": "country", "kind": "category", "values": ["NA", "ZA"], "nullable": True},
            {"name": "grade", "kind": "category", "values": [1, 2]},
        ]
    )
    rows = [record.row for record in read("country,grade\nNA,2.0\n?,1\n", schema)]
    assert rows == [{"country": "NA", "grade": 2}, {"country": None, "grade": 1}]


def test_a_derived_column_is_filled_or_checked():
    ratio = {"name": "ratio", "derived": {"ratio": ["a", "b"]}}
    schema = Schema.from_json([{"name": "a", "min": 0, "max": 9}, {"name": "b", "min": 0, "max": 9}, ratio])
    assert read_points(file("a,b\n1,4\n"), schema).tolist() == [[1, 4, 0.25]]
    assert "Does not follow" in str(read("a,b,ratio\n1,4,0.9\n", schema)[0].error)


def test_a_sample_is_seeded_and_covers_the_file(monkeypatch):
    monkeypatch.setattr(sheet, "BLOCK_CELLS", 400)
    text = HEADER + "".join(f"A,{number},0,own\n" for number in range(2000))
    first, again, other = (read_points(file(text), SCHEMA, 200, seed)[:, 0] for seed in (0, 0, 1))
    assert first.tolist() == again.tolist() == sorted(set(first)) != other.tolist()
    assert len(first) == 200
    assert np.histogram(first, 4, (0, 2000))[0].min() > 30


def test_points_are_refused_where_many_rows_are_bad():
    assert len(read_points(file(CLEAN + "D,x,0,own\n"), SCHEMA)) == 3
    with pytest.raises(InputError, match=r"2 of 5 rows cannot be used\. The first is on line 5"):
        read_points(file(CLEAN + "D,x,0,own\n" * 2), SCHEMA)


@pytest.mark.parametrize(("rows", "cells"), [(1000, 0), (105, 60)], ids=["plain rows", "overlong rows"])
def test_memory_does_not_grow_with_the_file(monkeypatch, rows, cells):
    monkeypatch.setattr(sheet, "BLOCK_CELLS", 800)

    def peak(count):
        stream = file(HEADER + "".join(f"A{n},{n}.5,0,own{',xy' * cells}\n" for n in range(count)))
        tracemalloc.start()
        assert sum(1 for _ in Records(stream, SCHEMA)) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5 * rows) < 1.3 * peak(rows)


@given(
    st.lists(st.tuples(st.text("a ,;\t|\"\n'=é1"), st.floats(-1e30, 1e30)), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_what_a_writer_wrote_comes_back(rows, delimiter, mark):
    rows = [*rows, ("settles the mark", 0.5)]
    text = io.StringIO()
    cells = [[note, repr(number).replace(".", mark), 1, "own"] for note, number in rows]
    csv.writer(text, delimiter=delimiter).writerows([HEADER.strip().split(","), *cells])
    found = [(record.extras["id"], record.row["monthly_income"]) for record in read(text.getvalue())]
    assert found == [(note.strip(), number) for note, number in rows]


@pytest.mark.parametrize("name", ["heloc", "ctg", "german"])
def test_public_data_reads_as_pandas_reads_it(data_folder, name):
    expected = pd.read_csv(data_folder / f"{name}.csv")
    with (data_folder / f"{name}.csv").open("rb") as stream:
        columns = read_table(stream).columns
    found = {c.name: np.array(c.levels)[c.values.astype(int)] if c.levels else c.values for c in columns}
    pd.testing.assert_frame_equal(pd.DataFrame(found), expected, check_dtype=False, rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('"48.000 €",1', 48_000),
        ('"$48,000",0.31', 48_000),
        ('"48.000 €",0.31', "income: Not a number as this file writes them"),
        ("48.000,0.31", "income: The separator"),
        ("480.000,0.31\n1234.56,0.1", "income: The separator"),
        ('48000.5,"1,250"', "ratio: The separator"),
        ("48000,1.250", 48_000),
        ("48.000,0.31\n48000.000,0.1", 48),
    ],
)
def test_a_number_with_two_readings_is_never_given_the_unlikely_one(rows, expected):
    schema = Schema.from_json(
        [{"name": "income", "min": 0, "max": 2e5}, {"name": "ratio", "min": 0, "max": 2}]
    )
    first, *_ = Records(io.BytesIO(f"income,ratio\n{rows}\n".encode()), schema)
    assert str(first.error).startswith(expected) if first.error else first.row["income"] == expected
