"""A small lender whose scorecard has words in every language, and ways to read its notices back."""

import io
import re

from pypdf import PdfReader

from tests.app.harness import ok

CARD = b"""feature,bin,points
base,,500
debt,"(-inf, 4000)",60
debt,"[4000, inf)",0
income,"(-inf, 30000)",0
income,"[30000, inf)",20
defaults,"(-inf, 1)",0
defaults,"[1, inf)",-100
"""
FEATURES = [
    {"name": "debt", "meaning": "revolving_balance", "min": 0, "max": 20_000, "step": 100}
    | {"change": "decrease", "per_month": 600},
    {"name": "income", "meaning": "income", "per": "year", "min": 0, "max": 90_000, "change": "none"},
    {"name": "defaults", "meaning": "late_payments", "kind": "integer", "min": 0, "max": 9, "change": "none"},
]
REGULATOR = {"name": "Office of Lending Oversight", "address": ["400 Capitol Row", "Washington, DC 20001"]}
US = {
    "name": "Prairie Savings Bank, N.A.",
    "address": ["100 Main Street", "Springfield, IL 62701"],
    "phone": "(217) 555-0100",
    "jurisdiction": "us",
    "regulator": REGULATOR,
    "timezone": "America/Chicago",
}
EU = {
    "name": "Nordlicht Bank AG",
    "address": ["Hafenstraße 12", "20457 Hamburg"],
    "phone": "+49 40 555 0100",
    "jurisdiction": "eu",
    "timezone": "Europe/Berlin",
}
AGENCY = {"name": "Example Bureau", "address": ["P.O. Box 77", "Dayton, OH 45401"], "phone": "(800) 555-0199"}
REPORT = {
    "agency": AGENCY,
    "score": 612,
    "score_date": "2026-03-04",
    "score_min": 300,
    "score_max": 850,
    "key_factors": ["Balances are too high", "Too many inquiries"],
}
RECIPIENT = {"name": "Zoë Nguyễn-Łukasik", "address": ["27 Elm Street", "Peoria, IL 61602"]}
DECLINED = {"debt": 8000, "income": 20_000, "defaults": 0}


def points(debt, income, defaults):
    return 500 + 60 * (debt < 4000) + 20 * (income >= 30_000) - 100 * (defaults >= 1)


def past_applicants(score=points):
    rows = [(100 * n, 800 * (7 * n % 100), int(n % 10 == 3)) for n in range(100)]
    lines = [",".join(map(str, (*row, score(*row)))) for row in rows]
    return "\n".join(["debt,income,defaults,own_score", *lines]).encode()


def definition(creditor=US, **fields):
    currency = "EUR" if creditor and creditor["jurisdiction"] == "eu" else "USD"
    own = {"cutoff": 550, "features": FEATURES, "currency": currency, "score_column": "own_score"}
    return own | {"creditor": creditor} | fields


def register(service, creditor=US, **fields):
    body = service.registration(CARD, format="points")
    identity = {name: body[name] for name in ("id", "file_id", "format")}
    defaults = {"tau": 1, "months": 24, "soonest": True}
    identity |= {"reference_file_id": service.upload(past_applicants()), "defaults": defaults}
    return ok(service.post("/v1/models", json=identity | definition(creditor, **fields)), 201)["id"]


def issue(service, answer, headers=None, **fields):
    body = {"counterfactual_id": answer["id"], "recipient": RECIPIENT} | fields
    return service.post("/v1/letters", json=body, headers=headers)


def document(service, letter, format="pdf"):
    response = service.get(f"/v1/letters/{letter['id']}/document", params={"format": format})
    assert response.status_code == 200, response.text
    return response.content


def pages_of(pdf):
    """Each page's text, with single spaces between its words."""
    texts = (page.extract_text() for page in PdfReader(io.BytesIO(pdf), strict=True).pages)
    return [re.sub(r"\s+", " ", text) for text in texts]
