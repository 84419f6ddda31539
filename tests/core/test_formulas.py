import numpy as np
import pytest

from core.errors import InputError
from core.features.formulas import Formula, implied_apr, payment, quoted
from core.features.schema import Schema
from core.problem.followers import follow
from core.problem.spans import derive_between


def schema_with(follows):
    number = {"min": 0, "max": 1e6, "nullable": True}
    return Schema.from_json(
        [
            {"name": "result", "follows": follows, **number},
            {"name": "card debt", "special_values": [-9], **number},
            {"name": "term", "kind": "category", "values": ["term_36", "term_60"]},
            {"name": "home", "kind": "category", "values": ["own", "rent"]},
        ]
    )


@pytest.mark.parametrize("apr", [0, 0.035, 0.12, 1.5])
def test_the_payment_repays_the_loan_and_gives_its_rate_back(apr):
    owed, monthly = 5000.0, payment(5000, apr, 36)
    for _ in range(36):
        owed = owed * (1 + apr / 12) - monthly
    assert owed == pytest.approx(0, abs=1e-6)
    assert implied_apr(5000, monthly, 36) == pytest.approx(apr, abs=1e-9)
    assert np.isnan(implied_apr(5000, 100, 36))


@pytest.mark.parametrize(
    ("own", "after", "expected"),
    [
        ([0.8, 1000, 0, 0], [500, 0], 0.4),
        ([0.8, 1000, 0, 0], [1000, 1], 0.48),
        ([0.8, 0, 0, 0], [500, 0], 0.8),
        ([0.8, -9, 0, 0], [-9, 1], 0.8),
        ([0.8, np.nan, 0, 0], [500, 0], 0.8),
        ([np.nan, 1000, 0, 0], [500, 0], np.nan),
    ],
)
def test_a_feature_follows_or_stays_where_there_is_no_value(own, after, expected):
    schema = schema_with("min(9, was(result) * 'card debt' / was('card debt')) * 36 / term")
    points = np.array([[7, *after, 0]], dtype=float)
    np.testing.assert_allclose(schema.follow(points, np.array(own))[0, 0], expected)


@pytest.mark.parametrize(
    "follows",
    [
        "was(result) * 'card debt' / was('card debt') - -term + +1",
        "min(9, 'card debt' / 100, term) + max(0, was(result), 'card debt' - 500)",
        "('card debt' - 300) ** (term / 24) + 'card debt' ** 0",
        "payment('card debt', was(result) - 1, term - 36)",
        "apr('card debt', 27.7 + was(result), term)",
    ],
)
def test_compiled_followers_are_those_of_the_formula(follows):
    schema, random = schema_with(follows), np.random.default_rng(0)
    choices = [[0, 1, 1.25, 8, np.nan], [0, 1, 250, 1000, 1000.5, -9, np.nan], [0, 1, np.nan], [0]]
    rows = np.column_stack([random.choice(own, 600) for own in choices])
    own, points = rows[:30], rows.reshape(20, 30, 4)
    expected = schema.follow(points.copy(), own)
    assert (np.abs(expected - own)[..., 0] > 0).sum() > 10
    np.testing.assert_allclose(follow(schema, points.copy(), own), expected, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize(
    ("follows", "expected"),
    [
        ("term * debt", "At character 8: No feature is named 'debt'"),
        ("  term + home", "At character 10: The levels of 'home'"),
        ("1 + result", "At character 5: A feature cannot follow itself"),
        ("term + term.real", "At character 8: 'term.real' is not allowed"),
        ("2 * abs(term)", "At character 5: 'abs"),
        ("payment(term)", "At character 1: payment takes amount, apr, months"),
        ("was(term + 1)", "was takes the name of one feature"),
        ("term + * 2", "At character 8: This cannot be read"),
        (r"1 + was('\ud800')", "At character 9: This name is not valid Unicode"),
        ("term # 2", "At character 6"),
        ("-" * 900 + "term", "nested at most"),
        ("term + " * 200 + "1", "at most 1,000 characters"),
    ],
)
def test_a_bad_formula_is_refused_at_its_place(follows, expected):
    with pytest.raises(InputError, match=expected) as error:
        schema_with(follows)
    assert error.value.faults[0].field == "features.0.follows"


def test_formulas_may_not_run_in_a_circle():
    features = [{"name": name, "min": 0, "max": 1, "follows": other} for name, other in ("ab", "ba")]
    with pytest.raises(InputError, match="circle"):
        Schema.from_json(features)


@pytest.mark.parametrize("name", ["debt", "class", "30-59 days", "it's", "ﬁle", "año", "min"])
def test_any_name_can_be_written(name):
    assert list(Formula(f"2 * {quoted(name)}").reads) == [name]


@pytest.mark.parametrize(
    "text",
    [
        "was(a) * a / b - max(a, 1, -b)",
        "(a - 1) ** 2 + b**a",
        "payment(100 * a, b / 10, 12 * was(b)) / min(a, b)",
        "apr(1000, 50 * a, 10 * b) + a / (was(a) - 2)",
        "10 ** (20 * a) + b",
    ],
)
def test_a_sure_span_encloses_every_value_in_its_box(text):
    random, own = np.random.default_rng(0), np.array([[3.0, 2.0, 0.5]])
    features = [{"name": name, "min": -9, "max": 9} for name in "abc"]
    schema = Schema.from_json([*features[:2], features[2] | {"follows": text}])
    low = random.uniform(-1, 4, (300, 3))
    high = low + random.uniform(0, 1, low.shape)
    inside = random.uniform(low, high, (50, *low.shape))
    for points in (low, high, inside):
        schema.follow(points, own)
    low[:, 2] = high[:, 2] = inside[0, :, 2]
    low, high, is_sure = derive_between(schema, low, high, own)
    assert ((low - 1e-9 <= inside) & (inside <= high + 1e-9))[:, is_sure].all()
    assert 30 < is_sure.sum() < 300
