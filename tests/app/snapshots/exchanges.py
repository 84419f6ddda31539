"""Requests as plain data, which a snapshot saves so that later versions can be asked the same."""

import hashlib

from tests.app.harness import ok

ROUTES = {"batch": "batches", "audit": "audits", "calibration": "calibrations", "training": "trainings"}
ROUTES |= {"refit": "refits", "report": "reports", "mailing": "mailings"}


def get(url, **more):
    return {"method": "GET", "url": url, **more}


def post(url, body, **more):
    return {"method": "POST", "url": url, "json": body, **more}


def send(service, request, status=200):
    return ok(service.request(**request), status)


def body_of(response):
    """A response's body as a snapshot keeps it. Of a letter's document, that is its SHA-256."""
    is_document = response.url.path.endswith("/document")
    return hashlib.sha256(response.content).hexdigest() if is_document else response.text


def start(service, kind, **body):
    """Start a job, and return its URL."""
    return f"/v1/{ROUTES[kind]}/{send(service, post(f'/v1/{ROUTES[kind]}', body), 202)['id']}"
