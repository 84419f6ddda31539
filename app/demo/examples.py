"""The examples in the OpenAPI document. They use the synthetic lender of `trex serve --demo`."""

from typing import Any

from app.demo import lender, registration

_FILE = "6330b4995c5c03e8483a1cf0a1f748d97de863410aabf9b16c0396a3f86a04de"
_ID = "066378b7152fe12432d5d5a7e712b4a5"
_TIME = "2026-03-02T09:30:00Z"
_DEMO = {"model_id": lender.MODEL_ID}
_ADVICE = {**registration.APPLICANT, "debt": 4600, "card_use": 32}
_STEP = "Pay $5,200 off your credit cards, about $440 a month for 12 months, so that you owe $4,600 on them."
_RESULT = "That brings your use of your credit card limits from 68% to 32%."
_CHANGES = [
    {"feature": "debt", "before": 9800, "after": 4600, "text": _STEP},
    {"feature": "card_use", "before": 68, "after": 32, "text": _RESULT, "follows": True},
]
_JOB = {"id": _ID, **_DEMO, "error": None, "error_code": None, "created_at": _TIME}
_RECIPIENT = {"name": "Jane Doe", "address": ["27 Elm Street", "Peoria, IL 61602"]}
_CREDITOR = {"name": "Example Bank", "address": ["1 Main Street", "Peoria, IL 61602"], "jurisdiction": "us"}

PARAMETERS = {**_DEMO, "name": "base", "reference": "A-1042"}

# An example for each schema, by its name. Every request body has one.
SCHEMAS: dict[str, dict[str, Any]] = {
    "Registration": {"id": "cards", "file_id": _FILE, **lender.DEFINITION},
    "NewRevision": {"revision": 1, **lender.DEFINITION, "cutoff": 0.75},
    "DraftRequest": {"file_id": _FILE, "leave_out": ["default"]},
    "Trial": {"file_id": _FILE, **lender.DEFINITION},
    "ModelChange": {"defaults": {"sigma": 0.02, "tau": 0.38}},
    "NewVariant": {"name": "spring", "file_id": _FILE, "weight": 0},
    "VariantChange": {"weight": 1},
    "Promotion": {"audit_id": _ID, "min_validity": 0.95},
    "CounterfactualRequest": {**_DEMO, "input": registration.APPLICANT, "reference": "A-1042"},
    "ReturnRequest": {"input": _ADVICE},
    "RiskRequest": {**_DEMO, "counterfactual": _ADVICE, "input": registration.APPLICANT},
    "BatchRequest": {**_DEMO, "file_id": _FILE, "reference_column": "application"},
    "LetterRequest": {"counterfactual_id": _ID, "recipient": _RECIPIENT, "language": "es"},
    "PreviewRequest": {
        **_DEMO,
        "creditor": _CREDITOR,
        "letter": {"en": {"salutation": "Hello {recipient_name},"}},
    },
    "MailingRequest": {"batch_id": _ID, "columns": {"name": ["first", "last"], "score": "FICO 8"}},
    "NewReturn": {**_DEMO, "reference": "A-1042", "input": _ADVICE},
    "OutcomesRequest": {**_DEMO, "file_id": _FILE, "defaulted_column": "default"},
    "CalibrationRequest": {**_DEMO, "file_id": _FILE},
    "RefitRequest": {**_DEMO, "file_id": _FILE, "label": "default", "favorable_value": 0, "promise": 0.95},
    "AuditRequest": {**_DEMO, "variant": "base"},
    "ReportRequest": {**_DEMO, "file_id": _FILE, "groups": ["years_employed"], "sample": 500},
    "TrainingRequest": {
        "model_id": "loans",
        "file_id": _FILE,
        "label": "default",
        "favorable_class": "0",
        "variants": 20,
    },
    "UploadedFile": {"id": _FILE, "size": 2029},
    "Batch": {
        **_JOB,
        "kind": "batch",
        "status": "running",
        "done": 640,
        "total": 2000,
        "result": None,
        "ended_at": None,
    },
    "Counterfactual": {
        "id": _ID,
        "created_at": _TIME,
        "reference": "A-1042",
        **_DEMO,
        "variant": "base",
        "file_id": _FILE,
        "cutoff": 0.7,
        "hedged": [],
        "engine_version": "1",
        "status": "robust",
        "message": "These changes get the applicant approved, with a risk below the limit of 0.36.",
        "input": registration.APPLICANT,
        "input_score": 0.56,
        "counterfactual": _ADVICE,
        "changes": _CHANGES,
        "score": 0.81,
        "risk": 0.353,
        "cost": 0.208,
        "promise": None,
        "settings": {"theta": 1, "tau": 0.36, "sigma": 0.02, "start": None},
    },
    "Problem": {
        "type": "about:blank",
        "title": "Unprocessable Entity",
        "status": 422,
        "code": "invalid_input",
        "detail": "input.income: Must be a finite number that float32 can hold.",
        "errors": [{"field": "input.income", "message": "Must be a finite number that float32 can hold."}],
    },
}
