"""What a draft takes columns for, on a synthetic lender whose relations are known."""

import io
from functools import partial
from string import Formatter

import numpy as np
import pandas as pd
import pytest

from app.tables.drafts import read_dictionary
from app.tables.table import read_table
from core.answers import Change, Reason
from core.drafting import draft_features
from core.drafting.model_files import SavedModel
from core.drafting.registration import draft_registration
from core.errors import InputError
from core.explanation.sentences import Sentences
from core.features.formulas import payment
from core.features.schema import Schema
from core.languages.catalog import LANGUAGES, catalog_of
from core.letters.unworded import Unworded
from core.meanings import MEANINGS
from core.meanings.meaning import read_data
from tests.core.networks import dense

ROWS = 400
RANDOM = np.random.default_rng(0)
VALUES = {
    "money": RANDOM.uniform(500, 40_000, ROWS).round(),
    "share": RANDOM.uniform(0, 1, ROWS).round(3),
    "count": RANDOM.integers(0, 9, ROWS),
    "months": RANDOM.integers(0, 200, ROWS),
    "flag": RANDOM.integers(0, 2, ROWS),
    "scaled": RANDOM.normal(size=ROWS),
    "text": RANDOM.choice(["aa", "bb", "cc"], ROWS),
}


def table_of(columns):
    return read_table(io.BytesIO(pd.DataFrame(columns).to_csv(index=False).encode()))


def drafted(columns):
    return {feature["name"]: feature for feature in draft_features(table_of(columns)).features}


def test_every_meaning_has_the_same_sentences_in_every_language():
    concepts = {"window", "series", "mild"}.union(*map(str.split, read_data("lexicon")["concepts"]))
    for meaning in MEANINGS.values():
        english = meaning.words("en")
        assert english["label"]
        assert {"increase": "raise", "decrease": "lower"}.get(
            meaning.limits.get("change"), "label"
        ) in english
        if meaning.better and meaning.unit != "level":
            assert {"higher": "too_low", "lower": "too_high"}[meaning.better] in english, meaning.name
        named = {word for name in meaning.names for word in name.split() if word[0] not in "+/"}
        assert named | set(meaning.allows.split()) <= concepts, meaning.name
        for language in LANGUAGES:
            assert _blanks(meaning.words(language)) == _blanks(english), (meaning.name, language)
            assert not meaning.habit or catalog_of(language)["habits"][meaning.habit]


def _blanks(words):
    return {key: {name for _, name, _, _ in Formatter().parse(text) if name} for key, text in words.items()}


@pytest.mark.parametrize(
    ("name", "values", "meaning"),
    [
        ("AMT_INCOME_TOTAL", "money", "income"),
        ("Nettoeinkommen", "money", "income"),
        ("ingresos_mensuales", "money", "income"),
        ("CoapplicantIncome", "money", "coapplicant_income"),
        ("log_income", "money", None),
        ("income", "scaled", None),
        ("income", "flag", None),
        ("income_type", "text", "employment"),
        ("debt_to_income", "share", "debt_to_income"),
        ("income_to_debt", "share", None),
        ("MORTDUE", "money", "mortgage_balance"),
        ("num_cards_maxed_out", "count", "high_utilization_accounts"),
        ("max_bal_bc", "money", "largest_balance"),
        ("sec_app_revol_util", "share", "coapplicant_record"),
        ("mrtg_bal", "money", "mortgage_balance"),
        ("pct_revolving_utilisaton", "share", "revolving_utilization"),
        ("rest", "money", None),
        ("debt_tu", "money", "total_debt"),
        ("income_sd", "money", None),
        ("client_housing_type", "text", "housing"),
        ("house_own", "flag", "housing"),
        ("neg_amortization", "text", "loan_type"),
        ("capital_gain", "money", "other_income"),
        ("residential_assets_value", "money", "property_value"),
        ("pd_decile", "count", None),
        ("telco_collections", "count", "collections"),
        ("income_stability", "money", None),
        ("months_without_arrears", "months", None),
        ("no_late_payments", "flag", None),
        ("term_60", "flag", "loan_term"),
        ("purpose_small_business", "flag", "loan_purpose"),
        ("address_mismatch", "flag", None),
        ("mths_since_recent_inq", "months", "time_since_inquiry"),
        ("InqCnt06", "count", "inquiries"),
        ("num_tl_90g_dpd", "count", "serious_delinquencies"),
        ("credit_history", "months", "credit_history_length"),
        ("credit_history", "flag", "payment_history"),
        ("balance", "money", None),
        ("x17", "text", None),
        ("account_balance", "money", None),
        ("avg_bank_balance", "money", "past_checking_balance"),
        ("saldo_vencido", "money", "amount_past_due"),
        ("max_amount_overdue", "money", "past_amount_overdue"),
        ("Nettodarlehensbetrag", "money", "loan_amount"),
        ("take_home_pay", "money", "income"),
        ("rental_income", "money", "other_income"),
        ("childcare_costs", "money", "particular_expenses"),
        ("num_lenders", "count", "creditors"),
        ("num_employers", "count", "job_changes"),
        ("cantidad_tarjetas", "count", "revolving_accounts"),
        ("cuotas_atrasadas_6_meses", "count", "late_payments"),
        ("major_derogatories", "count", "derogatory_marks"),
        ("dpd", "count", "past_delinquencies"),
        ("dpd", "months", "days_past_due"),
        ("antiguedad_sistema_financiero", "months", "credit_history_length"),
        ("application_score", "months", "internal_score"),
        ("Schufa_Klasse", "text", "bureau_rating"),
        ("ShareSavingsBalance", "money", "savings"),
        ("regular_shares", "money", "savings"),
        ("share_draft_balance", "money", "checking_balance"),
        ("share_accounts_with_balance", "share", "share_with_balance"),
        ("Harte_Negativmerkmale", "flag", "derogatory_marks"),
        ("casa_propia", "flag", "housing"),
    ],
)
def test_a_meaning_needs_the_whole_name_and_the_values(name, values, meaning):
    feature = drafted({name: VALUES[values], "other": VALUES["flag"]})[name]
    assert feature.get("meaning") == meaning
    assert meaning or (feature["change"] == "none" and "label" not in feature)


@pytest.mark.parametrize(
    ("name", "months"),
    [("inq_last_6mths", 6), ("enq_L3m", 3), ("delinq_2yrs", 24), ("late_90_days_12m", 12), ("NINQ", 24)],
)
def test_a_window_comes_from_the_name(name, months):
    assert drafted({name: VALUES["count"], "x": VALUES["flag"]})[name]["window_months"] == months


def loans(term_levels=(36, 60)):
    random = np.random.default_rng(1)
    amount, term = random.integers(20, 300, ROWS) * 100, random.integers(0, 2, ROWS)
    rate, limit = random.uniform(5, 25, ROWS).round(2), random.integers(10, 200, ROWS) * 100
    balance = (limit * random.uniform(0.05, 1, ROWS)).round()
    return {
        "loan amount": amount,
        "term": np.array(term_levels)[term],
        "apr": rate,
        "installment": payment(amount, rate / 100, np.array([36, 60])[term]).round(2),
        "card_balance": balance,
        "credit_limit": limit,
        "card_utilization": (100 * balance / limit).round(1),
        "annual_income": random.integers(20, 120, ROWS) * 1000,
    }


@pytest.mark.parametrize("without", ["", "apr"])
@pytest.mark.parametrize("term_levels", [(36, 60), ("term_36", "term_60"), ("3 years", "5 years")])
def test_drafted_formulas_give_the_lenders_own_figures(term_levels, without):
    columns = loans(term_levels)
    schema = Schema.from_json(list(drafted({k: v for k, v in columns.items() if k != without}).values()))
    row = {name: columns[name][0].item() for name in schema.names} | {"term": term_levels[1]}
    row["installment"] = float(payment(row["loan amount"], columns["apr"][0] / 100, 60))
    plan = row | {"loan amount": 1500, "term": term_levels[0], "card_balance": 100}
    after = schema.row(schema.follow(schema.point(plan), schema.point(row)))
    assert after["installment"] == pytest.approx(payment(1500, columns["apr"][0] / 100, 36))
    assert after["card_utilization"] == pytest.approx(100 * 100 / row["credit_limit"], rel=0.01)


def test_a_formula_that_the_table_contradicts_is_dropped():
    draft = draft_features(table_of(loans() | {"installment": VALUES["money"] / 50}))
    feature = next(each for each in draft.features if each["name"] == "installment")
    assert "follows" not in feature and feature["change"] == "none"
    assert any("installment gets no formula" in note for note in draft.notes)


def test_a_down_payment_lowers_the_amount_and_the_loan_to_value():
    price, down = VALUES["money"] + 5000, (VALUES["share"] * 4000).round()
    columns = {"price": price, "down_payment": down, "amount": price - down, "ltv": (price - down) / price}
    schema = Schema.from_json(list(drafted(columns).values()))
    own = np.array([10_000, 1000, 9000, 0.9])
    np.testing.assert_allclose(schema.follow(own + np.eye(4)[1] * 400, own), [10_000, 1400, 8600, 0.86])


def test_a_count_is_frozen_if_it_is_not_the_latest_of_a_longer_window():
    count = VALUES["count"]
    features = drafted(
        {"open_il_6m": count + 1, "open_il_12m": count, "card_inq_3m": count // 2, "inq_12m": count}
    )
    windows = {name: feature.get("window_months") for name, feature in features.items()}
    assert windows == {"open_il_6m": None, "open_il_12m": 12, "card_inq_3m": None, "inq_12m": 12}
    assert features["open_il_6m"]["meaning"] == "installment_accounts"


@pytest.mark.parametrize(("payment_share", "per"), [(0.15, "month"), (0.15 / 12, "year")])
def test_the_payment_tells_the_period_of_an_income(payment_share, per):
    income = VALUES["money"] + 30_000
    assert drafted({"income": income, "installment": income * payment_share})["income"]["per"] == per


def test_amounts_in_thousands_are_budgeted_and_written_as_money():
    columns = {"income": (VALUES["money"] / 500 + 20).round(), "card_debt": (VALUES["share"] * 12).round(2)}
    draft = draft_features(table_of(columns))
    assert "Are these amounts in thousands: income, card_debt?" in " ".join(draft.notes)
    schema = Schema.from_json(draft.features, currency="USD", monthly_budget_share=0.1)
    own, plan = np.array([60, 5.0]), np.array([60, 2.6])
    assert schema.money.budget(own, np.array(6)) == pytest.approx(3000)
    assert schema.money.spending(plan, own) == pytest.approx(2400)
    assert Sentences(schema, "en").steps([Change("card_debt", 5.0, 2.6, "")], 6) == [
        "Pay $2,400 off your credit cards, about $400 a month for 6 months, so that you owe $2,600 on them."
    ]


def test_overall_utilization_follows_parts_whose_limits_the_model_lacks():
    random = np.random.default_rng(2)
    card_limit, borrowed = random.integers(20, 300, (2, ROWS)) * 100
    card, owed = card_limit * random.uniform(0, 1, ROWS), borrowed * random.uniform(0.2, 1, ROWS)
    columns = {"revol_util": 100 * card / card_limit, "total_bal_il": owed, "il_high_credit_limit": borrowed}
    columns["all_util"] = 100 * (card + owed) / (card_limit + borrowed)
    schema = Schema.from_json(list(drafted(columns).values()))
    # The cards have limits of 10,000 in all, so 8,000 and 15,000 are owed before, and 3,000 and 13,000 after.
    own = np.array([80, 15_000, 30_000, 57.5])
    assert schema.follow(np.array([30, 13_000, 30_000, 57.5]), own)[3] == pytest.approx(40)


def test_a_ratio_of_the_loan_is_a_step_only_without_the_amount():
    assert drafted({"ltv": VALUES["share"], "x": VALUES["flag"]})["ltv"]["change"] == "decrease"
    assert drafted({"ltv": VALUES["share"], "amount": VALUES["money"]})["ltv"]["change"] == "none"


def test_a_payment_that_the_model_has_only_in_bands_may_not_rise():
    columns = {name: loans()[name] for name in ("loan amount", "term")}
    own = np.array([3600, 1, 2])
    for name, most in ("installment_rate", 60), ("x", 75):
        schema = Schema.from_json(list(drafted(columns | {name: VALUES["count"] % 4 + 1}).values()))
        assert schema.money.highest_payment(own) == pytest.approx(most)


def test_a_dictionary_tells_what_names_do_not():
    text = "Bureau attributes\n\nType;Field;Description\nN;v1;Annual income\n"
    text += "N;V2;Number of inquiries in the last 3 months\n"
    table = table_of({"V1": VALUES["money"], "V2": VALUES["count"]})
    describe = partial(read_dictionary, io.BytesIO(text.encode()))
    first, second = draft_registration(table, None, dictionary=describe).features
    assert (first["meaning"], first["per"], second["window_months"]) == ("income", "year", 3)
    with pytest.raises(InputError, match="describes none"):
        read_dictionary(io.BytesIO(text.encode()), ["debt"])


def test_a_tag_that_many_names_begin_with_is_passed_over():
    names = ["caa_debt", "caa_income", "caa_savings", "caa_rent"]
    meanings = [f.get("meaning") for f in drafted(dict.fromkeys(names, VALUES["money"])).values()]
    assert meanings == ["total_debt", "income", "savings", "housing_cost"]
    assert "meaning" not in drafted(dict.fromkeys(names[:2], VALUES["money"]))["caa_debt"]


@pytest.mark.parametrize(
    ("language", "description", "reason"),
    [
        ("en", "Kind of the device (A or B)", "The entry for kind of the device counted against"),
        ("es", "Tipo de dispositivo que usa", "El dato de «tipo de dispositivo que usa» ha influido"),
        ("en", "1 = DEVICE_A", None),
    ],
)
def test_a_description_is_the_label_of_a_column_without_a_meaning(language, description, reason):
    table = table_of({"income": VALUES["money"], "v2": np.char.add("x_", VALUES["text"])})
    features = draft_registration(table, None, dictionary=lambda _: {"v2": description}).features
    schema, row = Schema.from_json(features), {"income": 900, "v2": "x_aa"}
    stored = {"code": "v2", "features": ["v2"], "impact": 1, "direction": "level"}
    found = Unworded({"input": row, "reasons": [stored], "changes": [], "alternatives": []}, schema, language)
    assert features[1]["change"] == "none"
    assert (found.features, found.levels) == ([] if reason else ["v2"], [])
    assert not reason or Sentences(schema, language).reason(Reason(**stored), row).startswith(reason)


def test_the_draft_asks_about_what_matters_and_says_where_the_model_runs_against_a_meaning():
    columns = {
        "income": VALUES["money"],
        "debt": VALUES["money"][::-1],
        "x1": VALUES["share"],
        "x2": VALUES["scaled"],
    }
    model = SavedModel(dense([([[1 / 40_000], [1 / 40_000], [0], [1]], [-1])]), "onnx")
    notes = draft_registration(table_of(columns), model, favorable_class="1", cutoff=0.5).notes
    assert notes[0].startswith("What do these columns mean: x2 (") and "x1" not in notes[0]
    assert any(note.startswith("Which currency") for note in notes[1:3])
    [against] = [note for note in notes if "runs against" in note]
    assert "debt (9" in against and "income" not in against
