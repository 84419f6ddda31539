import numpy as np
import pytest

from app.tables.examples import read_examples
from core.errors import InputError
from core.training.examples import Examples
from core.training.labels import hold_out

IDS = [f"L{row:04}" for row in range(400)]
AGE = {"name": "age", "min": 18, "max": 99}


def test_a_table_becomes_features_points_and_labels(loans, as_csv):
    examples = Examples.from_bytes(read_examples(as_csv(loans), "default", "0").to_bytes())
    assert examples.schema.names == ["income", "age", "late", "housing"]
    assert examples.labels.tolist() == [outcome == "0" for outcome in loans["default"]]
    assert examples.schema.row(examples.points[3])["income"] is None
    assert examples.schema.row(examples.points[4])["late"] == -9
    assert any("protected" in note and "age" in note for note in examples.notes)


@pytest.mark.parametrize(
    ("good", "bad", "favorable"),
    [
        (["0.0", "0"], "1", 0),
        (["Paid", " paid"], "Late", "PAID"),
        (["TRUE"], "FALSE", "true"),
        (["2"], "1", "2.0"),
    ],
)
def test_the_spelling_of_the_label_changes_nothing(loans, as_csv, good, bad, favorable):
    spelled = [good[row % len(good)] if value == "0" else bad for row, value in enumerate(loans["default"])]
    examples = read_examples(as_csv(loans | {"default": spelled}, ";"), " Default", favorable)
    assert examples.labels.tolist() == [outcome == "0" for outcome in loans["default"]]


def test_bad_rows_are_left_out_with_their_labels_and_a_note(loans, as_csv):
    ages = ["old", "30,1", *loans["age"][2:]]
    examples = read_examples(as_csv(loans | {"age": ages}), "default", "0", [AGE])
    assert examples.points[:, 0].tolist() == list(map(float, ages[2:]))
    assert examples.labels.tolist() == [outcome == "0" for outcome in loans["default"][2:]]
    assert examples.notes[0].startswith("Left out 2 of 400 rows. The first is on line 2. age:")
    assert [Examples.from_bytes(examples.to_bytes()).row_number(index) for index in (0, 397)] == [2, 399]


def test_a_row_of_totals_is_noted_once(loans, as_csv):
    table = {name: [*cells, "Total" if name == "income" else ""] for name, cells in loans.items()}
    [note] = [note for note in read_examples(as_csv(table), "default", "0").notes if "totals" in note]
    assert note.startswith("Left out 1 of 401 rows")


@pytest.mark.parametrize(
    ("outcomes", "label", "favorable", "message"),
    [
        (["0", "1"], "outcome", "0", "label: No column is named 'outcome'. Choose from: income"),
        (["0"], "default", "0", "label: 'default' has one class"),
        (["0", "1", "2", "1"], "default", "0", r"label: 'default' has 3 classes \(0, 1, 2\), and"),
        (list("0123456789"), "default", "0", "label: 'default' has 10 classes, and"),
        (
            ["0", "1", "", "1"],
            "default",
            "0",
            "label: 'default' is missing in 100 of 400 rows, first on line 4",
        ),
        (["0", "1"], "default", "good", "favorable_class: .* classes are '0' and '1'"),
    ],
)
def test_a_bad_label_names_its_cause(loans, as_csv, outcomes, label, favorable, message):
    with pytest.raises(InputError, match=message):
        read_examples(as_csv(loans | {"default": outcomes * (400 // len(outcomes))}), label, favorable)


def test_the_label_cannot_be_a_feature(loans, as_csv):
    with pytest.raises(InputError, match="label: 'default' is a feature too"):
        read_examples(as_csv(loans), "default", "0", [AGE, {"name": "Default", "min": 0, "max": 1}])


def test_ids_are_never_taken_for_a_category(loans, as_csv):
    table = loans | {"loan": IDS}
    with pytest.raises(InputError, match="leave_out: 'loan' is a column of ids"):
        read_examples(as_csv(table), "default", "0")
    with pytest.raises(InputError, match=r"features\.1: 'loan' is a column of ids"):
        read_examples(
            as_csv(table), "default", "0", [AGE, {"name": "loan", "kind": "category", "values": IDS}]
        )
    assert "loan" not in read_examples(as_csv(table), "default", "0", leave_out=["loan"]).schema.names


def test_ids_that_sometimes_repeat_are_blamed_on_the_draft_that_took_them(loans, as_csv):
    table = {name: cells[:150] for name, cells in loans.items()} | {"client": (IDS[:100] * 2)[:150]}
    with pytest.raises(InputError, match="leave_out: 'client' is a column of ids"):
        read_examples(as_csv(table), "default", "0")


def test_percentages_are_not_called_ids(loans, as_csv):
    examples = read_examples(as_csv(loans | {"rate": [f"{n / 20}%" for n in range(400)]}), "default", "0")
    assert "Read as text for their percent signs; save them as plain numbers: rate." in examples.notes


def test_numbered_rows_are_left_out_with_a_note(loans, as_csv):
    examples = read_examples(as_csv(loans | {"id": list(map(str, range(400)))}), "default", "0")
    assert "id" not in examples.schema.names
    assert "Left out as ids: id." in examples.notes


def test_each_class_is_on_both_sides_of_the_split():
    labels = np.array([0] * 50 + [1] * 2)
    train, test = hold_out(labels, 0.2, seed=0)
    assert sorted([*train, *test]) == list(range(52))
    assert np.bincount(labels[test]).tolist() == [10, 1]
    with pytest.raises(InputError, match="label: Each class needs at least two"):
        hold_out(labels[:-1], 0.2, seed=0)
