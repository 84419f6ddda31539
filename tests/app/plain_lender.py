"""The model `demo` of the shared services: the demo's network, with plain limits in place of meanings.

Most tests are about something other than plans of real actions. They get simple and quick answers from a
model without formulas, counteroffers or a promise. The demo as users get it is in the fixture `demo_service`.
"""

from typing import Any

from app.demo import lender


def _translated(spanish: str, german: str) -> dict[str, Any]:
    return {"translations": {"es": {"label": spanish}, "de": {"label": german}}}


ADDITIONS: dict[str, dict[str, Any]] = {
    "income": {"unit": "USD", "max_change_share": 0.1, **_translated("ingresos anuales", "Jahreseinkommen")},
    # Regular installments pay off 100 a month without any effort.
    "debt": {
        "unit": "USD",
        "per_month": 600,
        "ages_by": -100,
        **_translated("deuda total", "Gesamtschulden"),
    },
    "savings": {
        "unit": "USD",
        "per_month": 300,
        "max_change": 10_000,
        "nullable": True,
        "if_missing": "ask",
        # Supplying a value is easy and costs `weight`, so that is low. `scale` is lowered to match, so that
        # saving a dollar costs the same as it would at a weight of 1.
        "weight": 0.25,
        "scale": 3_000,
        "noise": 12_000,
        **_translated("ahorros", "Ersparnisse"),
    },
    "card_use": {
        "unit": "percent",
        "per_month": 4,
        **_translated("uso del límite de las tarjetas", "Auslastung der Kartenlimits"),
    },
    "loan_amount": {
        "unit": "USD",
        "max_change_share": 0.3,
        **_translated("importe solicitado", "Kreditbetrag"),
    },
    "late_payments": _translated("pagos atrasados en dos años", "verspätete Zahlungen in zwei Jahren"),
    # This lender treats years of employment as a proxy for the applicant's age.
    "years_employed": {
        "unit": "years",
        "protected": True,
        **_translated("antigüedad en la empresa", "Beschäftigungsdauer"),
    },
}

POLICY = [
    {
        "code": "CARD_USE",
        "require": {"card_use": {"max": 90}},
        "text": "More than 90% of your card limits are in use.",
        "translations": {
            "es": {"text": "Tiene dispuesto más del 90 % del límite de sus tarjetas."},
            "de": {"text": "Ihre Kartenlimits sind zu mehr als 90 % ausgelastet."},
        },
    }
]

LETTER = {
    "en": {
        "opening": "Thank you for applying to Demo Lender for a personal loan.",
        "closing": "If any of your details here are wrong, please tell us.\nDemo Lender",
    },
    "es": {
        "opening": "Gracias por solicitar un préstamo personal a Demo Lender.",
        "closing": "Si alguno de sus datos no es correcto, le rogamos que nos lo comunique.\nDemo Lender",
    },
    "de": {
        "opening": "Vielen Dank für Ihren Antrag auf einen Ratenkredit bei Demo Lender.",
        "closing": "Bitte teilen Sie uns mit, falls eine Ihrer Angaben hier nicht stimmt.\nDemo Lender",
    },
}

# The registration body, without its id and its files.
BODY = lender.DEFINITION | {
    "features": [feature | ADDITIONS[feature["name"]] for feature in lender.FEATURES],
    "policy": POLICY,
    "letter": LETTER,
    "defaults": {"tolerance": 0.1},
}


def register(service):
    service.register(**BODY, id=lender.MODEL_ID, reference_file_id=service.upload(lender.reference_csv()))
