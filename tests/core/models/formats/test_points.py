import numpy as np
import pandas as pd
import pytest

from core.models.formats import read
from tests.core.models.formats.points_files import CARD, FEATURES
from tests.core.models.formats.scoring import around, category, number, refusal, scores

AGES = [*around([25.5, 40, -9]), 0, 99, None]
ROWS = [{"age": age, "home": home} for age in AGES for home in ("own", "rent, shared", "boat", None)]


def expected(age, home):
    by_age = 2 if age is None else 1 if age == -9 else 10 if age < 25.5 else 20.5 if age <= 40 else 30
    return 500 + by_age + {"own": 7, "rent, shared": -3}.get(home, 4)


def card(*rows):
    return "\n".join(["feature;bin;points", *rows]).encode()


def test_the_reference_card_gives_its_points_with_drafted_features(reference_folder):
    content = (reference_folder / "scorecard/points.csv").read_bytes()
    rows = pd.read_csv(reference_folder / "scorecard/scored.csv")
    features = read(content, "points").draft_features()
    assert scores(content, "points", features, rows)[:, 0].tolist() == rows.points.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CARD,
        "\ufeff" + CARD.replace("\n", "\r\n"),
        CARD.replace("\n", "\r"),
        "Card of May, approved\n\n" + CARD.replace("feature,bin,points", " Feature, BIN ,Points") + ",,\n",
        CARD.replace('"(', "(").replace('"[', "[").replace(')"', ")").replace(']"', "]"),
        CARD.replace("-inf", "−∞")
        .replace("inf", "+Infinity")
        .replace("Missing", "MISSING")
        .replace("base", "Base"),
        CARD.replace('"(-inf, 25.5)"', "< 25.5").replace('"(40, inf)"', ">40").replace("own", "Own"),
        CARD.replace("\nage,-9", "\n,-9").replace("\nhome,*", "\n,*"),
        "\n".join(f"{index},{line},note" for index, line in enumerate(CARD.splitlines())),
        'sep=;\nfeature;bin;points\nbase;;500\nage;]-inf; 25,5[;10\nage;[25,5, 40];20,5\nage;"(40;inf)";30\n'
        "age;-9;1\nage;Missing;2\nhome;own;7\nhome;rent, shared;-3\nhome;*;4",
        "points\tfeature\tbin\n500\tbase\n10\tage\t(,25.5)\n20.5\tage\t[25.5,40]\n30\tage\t(40,)\n1\tage\t-9.0\n"
        "2\tage\tMissing\n7\thome\town\n-3\thome\trent, shared\n4\thome\t*",
    ],
)
def test_a_card_as_people_save_it(text):
    found = scores(text.encode(), "points", FEATURES, ROWS)[:, 0]
    assert found.tolist() == [expected(**row) for row in ROWS]


def test_a_column_of_reason_codes_is_read():
    parsed = read(b"Title\nfeature;bin;points;reason_code\nage;[0, 9);1;A1", "points")
    assert (parsed.output, parsed.names, parsed.reason_codes) == ("points", ["age"], {"age": "A1"})


@pytest.mark.parametrize("encoding", [None, "index", "value", "one_hot"])
def test_a_value_in_no_bin_has_no_score(encoding):
    content = card("x;[0, 5);1", "term;36;20", "term;12;10")
    features = [number("x"), category("term", [36, 24, 12]) | {"encoding": encoding}, number("unused")]
    rows = [
        {"x": x, "term": term}
        for x, term in [(0, 12), (4, 36), (5, 12), (-1, 12), (None, 12), (1, 24), (1, None)]
    ]
    if encoding == "index":
        content = card("x;[0, 5);1", "term;0;20", "term;2;10")
    np.testing.assert_array_equal(scores(content, "points", features, rows)[:, 0], [11, 21, *[np.nan] * 5])


def test_a_level_named_missing_gets_the_points_of_missing():
    content, features = card("home;own;1", "home;Missing;2"), [category("home", ["own", "MISSING"])]
    assert scores(content, "points", features, [{"home": "MISSING"}]).item() == 2


def test_decimal_points_add_up_as_on_paper():
    content = card("a;*;0.1", "b;*;0.2")
    assert scores(content, "points", [number("a"), number("b")], [{"a": 1, "b": 1}]).item() == 0.3


@pytest.mark.parametrize(
    ("bins", "drafted"),
    [
        (
            ["(-inf, 25.5)", "[25.5, 52.5)", "[52.5, inf)", "Missing"],
            {"min": 10, "max": 70, "step": 1, "nullable": True},
        ),
        (["(0, 0.25]", "(0.25, 0.6)"], {"min": 0.001, "max": 0.599, "step": 0.001}),
        (
            ["(-inf, 60)", "[60, 80)", "[80, inf)", "-9", "-7"],
            {"min": 50, "max": 90, "step": 1, "special_values": [-9, -7]},
        ),
        (["[0, 5)", "[5, 10]", "-1", "999"], {"min": 0, "max": 10, "step": 1, "special_values": [-1, 999]}),
        (["(-inf, 0)", "[0, 100)", "[100, inf)"], {"min": -50, "max": 150, "step": 1}),
        (["0", "(0, 500]"], {"min": 0, "max": 500, "step": 1}),
        (["0", "1", "[2, 6]"], {"kind": "integer", "min": 0, "max": 6}),
        (["[18, 25]", "[26, 70]"], {"kind": "integer", "min": 18, "max": 70}),
        (["0", "1", "2", "*"], {"kind": "integer", "min": 0, "max": 3, "nullable": True}),
        (["36", "12"], {"kind": "ordinal", "values": [12, 36], "encoding": "value"}),
        (["1", "2", "3+"], {"kind": "integer", "min": 1, "max": 4}),
        (["none", "own", "*"], {"kind": "category", "values": ["none", "own", "other"], "nullable": True}),
    ],
)
def test_a_drafted_feature_reaches_every_bin(bins, drafted):
    content = card(*(f"x;{held};{points}" for points, held in enumerate(bins)))
    features = read(content, "points").draft_features()
    assert features == [{"name": "x", "kind": "real", **drafted}]
    values = drafted.get("values") or np.linspace(drafted["min"], drafted["max"], 101).round(
        0 if "kind" in drafted else 6
    )
    values = [*values, *drafted.get("special_values", ()), *[None] * drafted.get("nullable", 0)]
    assert set(scores(content, "points", features, [{"x": v} for v in values])[:, 0]) == set(range(len(bins)))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ["age;[0, 5);1", "age;[6, 9);2"],
            "The bins of 'age' leave a gap: [0, 5) in row 2 and [6, 9) in row 3.",
        ),
        (["age;[0, 5);1", "age;(5, 9);2"], "'age' leave a gap"),
        (["age;[0, 5.2];1", "age;[5.3, 9);2"], "'age' leave a gap"),
        (["age;[0, 5];1", "age;[5, 9);2"], "'age' overlap"),
        (["age;(-inf, inf);1", "age;[5, 9);2"], "'age' overlap"),
        (["home;own;1", "home;own;2"], "'home' overlap"),
        (["age;Missing;1", "age;missing;2"], "'age' overlap"),
        (["age;[5, 1);1"], "'age', [5, 1), holds no number"),
        (["age;[0, 5);1", "age;No record;0"], "Row 3: the bin of 'age', No record, is neither"),
        (["home;['a' 'b' ... 'z'];1"], "Row 2: the list of levels of 'home' is cut short"),
        (["base;;1", "Intercept;;2", "age;*;0"], "base points: rows 2 and 3"),
        (["age;;1"], "'age' is empty"),
        (["age;[0, 5);many"], "Row 2: the points of 'age' are not a number"),
        (["age;[0, 5);inf"], "are not a number"),
        (["age;[0, 5);1;5"], "more cells than the header"),
        (["age;[0, 5.5);1,5"], "a decimal point in 5.5 and a decimal comma in 1,5"),
        (["age;[0, 1.500);1"], "1.500 could have decimals or thousands"),
        (["base;;1"], "no bins"),
        ([f"x;{index};1" for index in range(20_000)], "up to 20,000 rows"),
    ],
)
def test_a_faulty_card_is_refused_with_the_cause(rows, message):
    error = refusal(card(*rows), "points")
    assert error.startswith("file_id: ") and message in error


def test_features_that_do_not_fit_the_card_are_named():
    whole = card("age;[18, 25];1", "age;[26, 70];2")
    assert refusal(whole, "points", [number("age")]).startswith(
        "features.0.kind: The bins of 'age' leave a gap"
    )
    assert "Inputs with no feature: home." in refusal(CARD.encode(), "points", [number("age")])
    assert "features.1.kind" in refusal(CARD.encode(), "points", [number("age"), number("home")])
    assert "features.1.values" in refusal(CARD.encode(), "points", [number("age"), category("home", ["a"])])
    assert "whose levels are text" in refusal(whole, "points", [category("age", ["young", "old"])])
    assert "no header" in refusal(b"age,income\n1,2\n", "points")
    assert "not text in one of" in refusal(CARD.encode() + b"\x81\x8d", "points")
