import re
from itertools import product

import pytest

from core.answers import Change, Reason
from core.explanation.sentences import Sentences
from core.features.schema import Schema
from core.letters.unworded import Unworded

NUMBER = {"min": 0, "max": 100_000}
SCHEMA = Schema.from_json(
    [
        {"name": "bal", "meaning": "revolving_balance", "step": 100, **NUMBER},
        {"name": "util", "meaning": "revolving_utilization", "unit": "share", "follows": "bal", **NUMBER},
        {
            "name": "inq",
            "meaning": "inquiries",
            "window_months": 6,
            "reasons": {"too_high": "Too many inquiries."},
            **NUMBER,
        },
        {"name": "late", "meaning": "time_since_delinquency", "ages_by": 1, **NUMBER},
        {"name": "term", "meaning": "loan_term", "kind": "category", "values": ["term_36", "term_60"]},
        {"name": "x17", **NUMBER},
        {"name": "x18", "label": "the figure", **NUMBER},
    ],
    currency="USD",
)
ROW = dict.fromkeys(SCHEMA.names, 3) | {"term": "term_60"}


def test_a_plan_reads_as_actions_with_their_effects_and_one_wait():
    plan = [
        Change("bal", 8200, 5600, ""),
        Change("util", 0.82, 0.56, "", follows=True),
        Change("inq", 3, 0, "", by_itself=True),
        Change("late", 3, 15, "", by_itself=True),
    ]
    assert Sentences(SCHEMA, "en", for_letter=True).steps(plan, 12) == [
        "Pay $2,600 off your credit cards, about $220 a month for 12 months, so that you owe $5,600 on them. "
        "That brings your use of your credit card limits from 82% to 56%.",
        "For the next 12 months, make every payment on time and apply for no new credit.",
    ]


@pytest.mark.parametrize(
    ("language", "feature", "direction", "text"),
    [
        ("en", "inq", "too_high", "Too many inquiries."),
        ("de", "inq", "too_high", "Sie haben in letzter Zeit zu viele Kreditanfragen gestellt."),
        ("en", "bal", "too_low", "You have little recent experience with credit cards and credit lines."),
        ("en", "term", "level", "The repayment period that you asked for is too long."),
    ],
)
def test_a_reason_is_the_lenders_sentence_or_the_meanings(language, feature, direction, text):
    assert Sentences(SCHEMA, language).reason(Reason(feature, [feature], 1, direction), ROW) == text


@pytest.mark.parametrize(
    ("meaning", "direction", "value", "text"),
    [
        ("inquiries", "too_high", 1, "You have recently applied for other credit."),
        ("inquiries", "too_high", 2, "You have made too many recent applications for credit."),
        ("revolving_balance", "too_low", 9000, "What you owe on your credit cards counted against"),
        ("revolving_accounts", "too_high", 1, "The number of your credit cards and credit lines counted"),
        ("payment_status", "too_high", 0, "You have not paid your recent statements in full."),
        ("loan_payment", "too_low", 150, "Your monthly payment on the loan counted against"),
        ("time_since_inquiry", "missing", 0, "Your credit report has too little information about your"),
        ("past_payments", "too_low", 0, "Your account shows no recent payments"),
    ],
)
def test_a_reason_is_true_of_the_applicants_own_value(meaning, direction, value, text):
    sentences = Sentences(Schema.from_json([{"name": "x", "meaning": meaning, **NUMBER}]), "en")
    assert sentences.reason(Reason("x", ["x"], 1, direction), {"x": value}).startswith(text)


@pytest.mark.parametrize(("records", "shown"), [(1, "a bankruptcy"), (2, "an adverse public record")])
def test_a_bankruptcy_is_not_told_as_a_further_public_record(records, shown):
    row = {"public_records": records, "bankruptcies": 1}
    sentences = Sentences(Schema.from_json([{"name": each, "meaning": each, **NUMBER} for each in row]), "en")
    reason = Reason("R", ["public_records"], 1, "too_high")
    assert sentences.reason(reason, row) == f"Your credit report shows {shown}."


@pytest.mark.parametrize(
    ("income", "text"),
    [
        (3000, "Your debts are too high for your income."),
        (None, "Your debt-to-income ratio counted against your application."),
    ],
)
def test_debts_are_not_called_too_high_for_an_income_that_nobody_knows(income, text):
    row = {"debt_to_income": 46, "income": income}
    schema = Schema.from_json([{"name": each, "meaning": each, "nullable": True, **NUMBER} for each in row])
    assert Sentences(schema, "en").reason(Reason("R", ["debt_to_income"], 1, "too_high"), row) == text


def test_an_effect_on_payments_names_their_period():
    schema = Schema.from_json(
        [{"name": "x", "meaning": "debt_payments", "per": "month", **NUMBER}], currency="USD"
    )
    said = Sentences(schema, "en").change(Change("x", 565, 536, "", follows=True))
    assert said.endswith("from $565 a month to $536.")


def test_the_monthly_amounts_cover_the_total_that_a_step_names():
    sentences = Sentences(SCHEMA, "en", for_letter=True)
    for owed, months in product(range(8811, 30_000, 997), (2, 6, 9, 14)):
        [step] = sentences.steps([Change("bal", owed, 8400, "")], months)
        total, pace, _ = (int(each.replace(",", "")) for each in re.findall(r"\$([\d,]*\d)", step))
        assert owed - 8400 <= total <= pace * months and total < 1.03 * (owed - 8400)


@pytest.mark.parametrize(("language", "features"), [("en", ["x17"]), ("es", ["x17", "x18"])])
def test_names_codes_and_other_languages_are_found(language, features):
    reasons = [
        {"code": name, "features": [name], "impact": 1, "direction": "too_high"} for name in SCHEMA.names[-3:]
    ]
    record = {"input": ROW, "reasons": reasons, "changes": [], "alternatives": []}
    found = Unworded(record, SCHEMA, language)
    assert (found.features, found.levels) == (features, [])
    record["changes"] = [{"feature": "term", "before": "term_60", "after": "term_36"}]
    assert Unworded(record, SCHEMA, language).levels == ["term"]
