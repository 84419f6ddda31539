import io
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from app.tables.records import read_points
from core.drafting import ModelInputs
from core.errors import InputError
from core.features.schema import Schema
from tests.core.drafting.files import draft_from_file

ROWS = 1000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def draft(columns, **options):
    return draft_from_file(io.BytesIO(pd.DataFrame(columns).to_csv(index=False).encode()), **options)


def feature(values, name="x"):
    return draft({name: values, "other": np.arange(len(values)) % 3}).features[0]


def names(found):
    return [fields["name"] for fields in found.features]


def test_outliers_stretch_neither_range_nor_scale(random):
    values = random.uniform(0, 1, ROWS)
    values[:3] = 50_708, 2_000, -400
    fields = feature(values)
    assert (fields["min"], fields["max"]) == (0, 1)
    assert fields["scale"] == pytest.approx(1, abs=0.05)


def test_a_second_population_far_out_does_not_either(random):
    fields = feature(np.where(random.random(ROWS) < 0.2, random.uniform(50, 6000, ROWS), random.random(ROWS)))
    assert fields["scale"] < 3
    assert fields["max"] <= 1


def test_a_rare_count_moves_in_whole_steps():
    fields = feature([0] * 996 + [1, 1, 2, 3])
    assert (fields["kind"], fields["min"], fields["max"]) == ("integer", 0, 3)
    assert 1 <= fields["scale"] <= 3


def test_an_amount_that_is_nearly_always_zero_has_a_scale_and_no_noise(random):
    fields = feature([*[0] * 950, *random.uniform(1000, 9000, 50).round(2)])
    assert (fields["min"], fields["noise"]) == (0, 0)
    assert 4000 < fields["scale"] < 10_000


def test_constants_are_frozen():
    frozen = {"min": 0.1, "max": 0.1, "change": "none", "reviewed": False}
    assert feature([0.1] * 30) == {"name": "x", **frozen}
    assert feature(["a"] * 30)["change"] == "none"


def test_missing_values_make_a_feature_nullable():
    assert feature([1.5, None, 2.5])["nullable"]
    assert "nullable" not in feature([1.5, 2.5])


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([*range(20), *[96, 98] * 3], [96, 98]),
        ([*range(50), *[-9, -8, -7] * 3], [-9, -8, -7]),
        ([*range(0, 20_000, 500), *[99_999] * 3], [99_999]),
        (list(range(100)) * 3, None),
        (list(range(-2, 9)) * 3, None),
    ],
)
def test_codes_are_special_only_where_they_stand_apart(random, values, codes):
    fields = feature(random.permutation(values))
    assert fields.get("special_values") == codes
    assert not any(fields["min"] <= code <= fields["max"] for code in codes or ())


@pytest.mark.parametrize(
    "values", [[1e38, 1e38, -3.4e38, 98, 1e38], [0, 0, 0, 1e-320, 1e-40], [3.4028e38, 0, 1e38]]
)
def test_extreme_numbers_give_a_valid_feature(values):
    schema = Schema.from_json([feature(values)])
    assert schema.low[0] <= np.median(values) <= schema.high[0]


@pytest.mark.parametrize(
    "name", ["age", "AGE", "applicantAge", "SEX", "marital-status", "NumberOfDependents"]
)
def test_personal_attributes_are_protected(name):
    fields = feature([21, 35, 50], name)
    assert fields["protected"] and fields["change"] == "none"


@pytest.mark.parametrize("name", ["mortgage", "average_balance", "usage", "Essex", "account_age_months"])
def test_names_that_only_hold_such_a_word_are_not(name):
    assert "protected" not in feature([21, 35, 50], name)


def test_advice_stops_at_zero_where_few_values_are_negative(random):
    values = random.uniform(0, 9000, ROWS)
    assert feature(values - 200)["min"] == 0
    assert feature(values - 3000)["min"] <= -2900


def test_ids_are_left_out_and_amounts_that_all_differ_are_not(random):
    unique = random.permutation(50) * 137
    columns = {"n": range(50), "customerID": unique, "token": [f"t{n}" for n in unique], "amount": unique}
    found = draft(columns)
    assert (names(found), found.ids) == (["amount"], ["n", "customerID", "token"])


MIXED = {"bad": [0, 1, 0, 1], "debt": [5.5, 1, 2, 3], "home": ["rent", "own", "free", "own"]}


@pytest.mark.parametrize(("width", "encoding"), [(2, "index"), (4, None)])
def test_a_matrix_width_settles_the_label_and_the_encoding(width, encoding):
    found = draft(MIXED, inputs=ModelInputs(width=width))
    assert names(found) == ["debt", "home"]
    assert (found.features[1]["values"], found.features[1].get("encoding")) == (
        ["free", "own", "rent"],
        encoding,
    )


def test_a_width_that_cannot_be_met_is_refused():
    with pytest.raises(InputError, match="takes 9 columns, and the file gives 3"):
        draft(MIXED, inputs=ModelInputs(width=9))


def test_named_inputs_give_names_order_and_types():
    found = draft(MIXED | {"branch": ["007", "012"] * 2}, inputs=ModelInputs(["Branch", "DEBT"], ["Branch"]))
    assert names(found) == ["Branch", "DEBT"]
    assert found.features[0]["values"] == ["007", "012"]


@pytest.mark.parametrize(
    ("name", "label", "protected", "specials"),
    [
        ("gmsc", "SeriousDlqin2yrs", "age NumberOfDependents", {98}),
        ("heloc", "RiskPerformance", "", {-9, -8, -7}),
        ("credit_default", "default_payment_next_month", "SEX MARRIAGE AGE", set()),
        ("adult", "income", "age marital_status relationship race sex native_country", {99_999}),
        ("german", "credit_risk", "personal_status_sex age num_dependents foreign_worker", set()),
        ("ctg", "NSP", "", set()),
    ],
)
def test_a_draft_of_public_data_reads_that_data(data_folder, name, label, protected, specials):
    with (data_folder / f"{name}.csv").open("rb") as stream:
        lines = list(islice(stream, 5001))
    top = io.BytesIO(b"".join(lines))
    schema = Schema.from_json(draft_from_file(top, [label]).features)
    assert [f.name for f in schema.features if f.protected] == protected.split()
    assert {code for f in schema.features for code in f.special_values} == specials
    points = read_points(top, schema)
    assert points.shape == (len(lines) - 1, lines[0].count(b","))
    inside = (schema.low <= points) & (points <= schema.high) | schema.is_unknown(points)
    # Ranges leave out outliers, and the negative codes that no advice should ask for.
    assert np.median((inside | (points < 0)).mean(0)) > 0.99
