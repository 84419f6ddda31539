"""Cards in the forms that scorecardpy, R's scorecard, toad and optbinning write, and that people type.

Every card here is the same synthetic one, whose points `truth` adds up by hand.
"""

import itertools

import numpy as np
import pandas as pd
import pytest

from core.errors import InputError
from core.models.formats import check_format, format_of, read
from core.models.omissions import rounded_end
from core.models.parity import compare_scores
from tests.core.models.formats.scoring import category, number, refusal, scores
from tests.core.models.formats.tables import draft, points_of

HOMES = ["own", "it's a boat", "rent", "parents, or family"]
LOANS = pd.DataFrame(
    itertools.product([*range(18, 60, 3), 25, 26, 40, 41, None], HOMES), columns=["age", "home"]
).astype({"age": "Int64"})


def truth(table):
    age = table.age.astype(float)
    return 500 + np.select([age >= 41, age >= 26], [30, 10], -12.5) + 7 * table.home.isin(HOMES[:2])


def typed(young, middle, old, *more):
    ages = [f"Age;{young};(12.5)", f";{middle};10", f";{old};+30", *more]
    homes = ["Home;own, it's a boat;7", ";All others;0"]
    return "\n".join(["Characteristic;Attribute;Score", "Base score;;500", *ages, *homes])


OPTBINNING = """,Variable,Bin,Points
0,age,"(-inf, 25.50)",237.5
1,age,"[25.50, 40.50)",260
2,age,"[40.50, inf)",280
3,age,Special,245
4,age,Missing,237.5
0,home,"{}",257
1,home,"{}",250
2,home,Special,245
3,home,Missing,245
"""
NUMPY_CARD = OPTBINNING.format("""['own' ""it's a boat""]""", "['rent'\n 'parents, or family']")
CARDS = {
    "scorecardpy": """,,variable,bin,points
basepoints,0,basepoints,,500.0
age,0,age,"[-inf,26.0)%,%missing",-12.5
age,1,age,"[26.0,41.0)",10.0
age,2,age,"[41.0,inf)",30.0
home,3,home,"own%,%it's a boat",7.0
home,4,home,"rent%,%parents, or family",-0.0""",
    "R": """"","variable","bin","woe","points","count","breaks","is_special_values"
"1","basepoints",NA,NA,500,NA,NA,NA
"2","age","missing",0.4,-12.5,9,"missing",TRUE
"3","age","[-Inf,26)",0.4,-12.5,9,"26",FALSE
"4","age","[ 26,4.1e+01)",0,10,9,"41",FALSE
"5","age","[41, Inf)",-0.4,30,9,"Inf",FALSE
"6","home","own%,%it's a boat",0,7,9,"own%,%it's a boat",FALSE
"7","home","rent%,%parents, or family",0,0,9,"rent%,%parents, or family",FALSE""",
    "toad": """,name,value,score
0,age,[-inf ~ 25.5),237.5
1,age,[25.5 ~ 40.5),260.0
2,age,[40.5 ~ inf),280.0
3,age,nan,237.5
4,home,"own,it's a boat",257.0
5,home,"parents, or family,rent,nan",250.0""",
    "optbinning": NUMPY_CARD,
    "optbinning with pandas 3": OPTBINNING.format(
        "<ArrowStringArray>\n['own', 'it's a boat']\nLength: 2, dtype: str",
        "[ 'rent', 'parents, or family']\nCategories (4, object): ['own', 'rent']",
    ),
    "dashes": typed("18-25", "26 – 40", "41+", ";N/A;(12.5)"),
    "words": typed("Under 26 or missing", "26 to 40", "41 or more"),
    "steps": typed("Missing, <= 25", "< 41", "≥ 41"),
    "comparisons": typed("age < 26", ">= 26 and < 41", "age >= 41", ";Missing;–12.5"),
    "SAS": typed("age< 26, _MISSING_", "26<= age< 41", "41<= age"),
    "formats": typed("low -< 26", "26 -< 41", "41 - high", ";null;12.5-") + "\nTotal;;522",
    "intervals": typed("[18 - 26), Missing", "[26 to 41)", "[41..inf)"),
}


@pytest.mark.parametrize("name", CARDS)
def test_a_card_gives_its_own_points(name):
    content = CARDS[name].encode()
    assert format_of("", content) == format_of("", CARDS[name].encode("utf-16")) == "points"
    drafted, model = draft(content, "points", LOANS, cutoff=520)
    assert not drafted.omissions and set(HOMES) <= set(model.schema.features[1].values)
    assert model.predict(points_of(LOANS, model)).tolist() == truth(LOANS).tolist()


def test_the_codes_of_a_special_row_are_found_or_asked_for():
    content = NUMPY_CARD.encode()
    table = pd.concat([LOANS, LOANS[:8].assign(age=-9)], ignore_index=True)
    [fault] = draft(content, "points", table, cutoff=520)[0].omissions
    assert fault.field == "scoring.special_codes" and "Row 5" in fault.message and "-9" in fault.message
    for gain, codes in [(7.5, [-9]), (0, [])]:
        expected = truth(table) + gain * (table.age.fillna(0) == -9)
        drafted, model = draft(content, "points", table.assign(own=expected), cutoff=520, score_column="own")
        assert drafted.scoring == {"special_codes": codes} and not drafted.omissions
        assert model.predict(points_of(table, model)).tolist() == expected.tolist()


def test_an_intercept_that_optbinning_leaves_out_is_asked_for():
    content = b"Variable;Bin;Points\nage;(-inf, 25.50);0\nage;[25.50, inf);9\nage;Special;4\nage;Missing;4"
    assert [fault.field for fault in draft(content, "points", LOANS, cutoff=5)[0].omissions] == [
        "scoring.offset"
    ]


def test_numbers_in_an_array_are_levels():
    content = b"Variable;Bin;Points\nterm;[12];1\nterm;[36. 48.];2\nterm;Special;0"
    assert read(content, "points").draft_features()[0]["values"] == [12, 36, 48]


def test_parity_allows_for_rounded_points_and_names_rounded_ends():
    content = b"name;value;score\na;[-inf ~ 0.35);1.23\na;[0.35 ~ inf);7.89\nb;[-inf ~ inf);4.56"
    table = pd.DataFrame({"a": np.arange(0, 1, 0.002).round(3), "b": np.arange(500)})
    _, model = draft(content, "points", table, cutoff=9)

    def compare(edge, low):
        theirs = np.where(table.a < edge, low, 7.8949) + 4.5649
        return compare_scores(model, [(points_of(table, model), theirs, np.arange(500))]).summary

    assert compare(0.35, 1.2349)["max_difference"] == pytest.approx(0.0098)
    with pytest.raises(InputError, match="differ from this column in 175 of"):
        compare(0.35, 1.26)
    with pytest.raises(InputError, match="show_digits"):
        compare(0.3456, 1.2349)


@pytest.mark.parametrize(
    ("end", "step", "is_open"), [("0.36", 0.01, True), ("0.36500000", 0.01, False), ("5.00", 1, False)]
)
def test_an_end_that_optbinning_rounded_is_noticed_where_the_table_has_values_at_it(end, step, is_open):
    content = f"Variable;Bin;Points\na;(-inf, {end});3\na;[{end}, inf);9\na;Special;4\na;Missing;4".encode()
    table = pd.DataFrame({"a": (step * np.arange(100)).round(2)})
    _, model = draft(content, "points", table, cutoff=5)
    fault = rounded_end(read(content, "points"), model.schema, points_of(table, model))
    assert bool(fault and "show_digits" in fault.message) == is_open


def test_ranges_that_share_an_end_name_their_rows():
    with pytest.raises(InputError, match="overlap: 18-26 in row 3 and 26-40 in row 4"):
        draft(typed("18-26", "26-40", "41+").encode(), "points", LOANS, cutoff=520)


@pytest.mark.parametrize("level", ["[1 ~ 5)", "18-25", "a,b", "else", "NA", "Special"])
def test_a_bin_that_spells_a_level_of_the_feature_is_that_level(level):
    content = f"feature;bin;points\nx;{level};1\nx;<none>;2\ny;*;0".encode()
    rows = [{"x": level, "y": 0}, {"x": "<none>", "y": 0}]
    assert scores(content, "points", [category("x", ["<none>", level]), number("y")], rows).tolist() == [
        [1],
        [2],
    ]


def test_a_csv_that_is_no_card_is_told_the_columns_of_one():
    content = LOANS.to_csv(index=False).encode()
    with pytest.raises(InputError, match=r"feature \(or variable.*bin.*points") as caught:
        check_format(content, "onnx")
    assert refusal(content, "points") == refusal(content, "lightgbm") == str(caught.value)
    assert "ONNX" not in str(caught.value)
