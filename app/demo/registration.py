"""The model `demo`: what the synthetic lender's features mean, what it offers, and who writes its letters."""

from typing import Any

from app.demo import lender
from core.features.feature import Row

FEATURES: list[dict[str, Any]] = [
    {"name": "income", "label": "yearly income", "meaning": "income", "per": "year", "unit": "USD",
     "min": 12_000, "max": 200_000, "change": "none"},
    {"name": "debt", "label": "credit card debt", "meaning": "revolving_balance", "unit": "USD",
     "min": 0, "max": 120_000, "step": 100, "scale": 25_000, "change": "decrease", "min_change": 500},
    {"name": "savings", "label": "savings", "meaning": "savings", "unit": "USD", "nullable": True,
     "min": 0, "max": 80_000, "step": 100, "scale": 12_000, "change": "increase", "min_change": 500},
    {"name": "card_use", "label": "use of card limits", "meaning": "revolving_utilization", "unit": "percent",
     "kind": "integer", "min": 0, "max": 100, "follows": "was(card_use) * debt / was(debt)"},
    {"name": "loan_amount", "label": "loan amount", "meaning": "loan_amount", "unit": "USD",
     "min": 2_000, "max": 50_000, "step": 500, "scale": 15_000, "change": "decrease", "max_change_share": 0.5,
     "min_change": 1_000},
    {"name": "late_payments", "label": "late payments in two years", "meaning": "late_payments",
     "kind": "integer", "min": 0, "max": 12, "noise": 3, "change": "decrease", "window_months": 24},
    {"name": "years_employed", "label": "time with the employer", "meaning": "time_in_job", "unit": "years",
     "kind": "integer", "min": 0, "max": 40, "noise": 10, "change": "none"},
]  # fmt: skip

POLICY = [
    {
        "code": "CARD_USE",
        "require": {"card_use": {"max": 90}},
        "text": "You are using more than 90% of the limits on your credit cards.",
        "translations": {
            "es": {"text": "Tiene dispuesto más del 90 % del límite de sus tarjetas."},
            "de": {"text": "Ihre Kartenlimits sind zu mehr als 90 % ausgelastet."},
        },
    }
]

# No such bank, agency or town exists, and the phone number is one of those kept for fiction.
CREDITOR = {
    "name": "Synthetic Demo Bank",
    "address": ["1 Example Street", "Sampletown, IL 00000"],
    "phone": "(309) 555-0100",
    "jurisdiction": "us",
    "timezone": "America/Chicago",
    "regulator": {
        "name": "Synthetic Demo Regulator",
        "address": ["2 Example Street", "Sampletown, IL 00000"],
    },
}

# The demo's registration body, without its id and its files.
BODY = lender.DEFINITION | {
    "features": FEATURES,
    "currency": "USD",
    "monthly_budget_share": 0.1,
    "policy": POLICY,
    "offers": {"apr": 0.12, "terms": [36, 60], "step": 100, "max_payment_to_income": 0.2},
    "creditor": CREDITOR,
    "score_column": "score",
    "defaults": {
        "months": 24,
        "soonest": True,
        "max_changes": 3,
        "include_reasons": True,
        "counteroffers": 3,
    },
}
# The share of retrains that the demo promises, once its calibration has measured that it can.
PROMISE = 0.9

# The applicant whom `trex demo` and the API's examples advise.
APPLICANT: Row = {
    "income": 52_000,
    "debt": 9_800,
    "savings": 2_000,
    "card_use": 68,
    "loan_amount": 22_000,
    "late_payments": 1,
    "years_employed": 3,
}
RECIPIENT = {"name": "Sample Applicant", "address": ["27 Example Avenue", "Sampletown, IL 00000"]}
