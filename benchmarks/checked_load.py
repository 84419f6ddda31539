"""Requests and batches for the synthetic lender, each checked against onnxruntime or an earlier answer."""

import csv
import hashlib
import io
import json
import random
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from itertools import cycle, islice
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import onnxruntime

from app.demo import lender
from benchmarks.ledger import Ledger
from benchmarks.servers import Server

APPLICANTS = 100
# A request with no response for this long has hung. The line gives up after 30 seconds.
HANG_SECONDS = 60
RETRY_SECONDS = 0.2
# As a load balancer does, a caller drops an idle connection before the service would.
IDLE_SECONDS = 60
NAMES = [feature["name"] for feature in lender.FEATURES]
# The search is not what is under test, so it is a cheap one: real numbers and few samples.
FEATURES = [{k: v for k, v in feature.items() if k not in ("step", "kind")} for feature in lender.FEATURES]
SETTINGS = {"model_id": lender.MODEL_ID, "sigma": 0.02, "tau": 0.38, "samples": 100}

Body = bytes | Mapping[str, Any] | None


def _unexpected(path: str, cause: str) -> str:
    print(f"Unexpected at {path}: {cause}", flush=True)
    return "unexpected"


class Caller:
    """As behind a load balancer: a request goes to the next replica after a 503, with its Idempotency-Key."""

    def __init__(self, replicas: Sequence[Server]) -> None:
        self._replicas = [(r, HTTPConnection(urlsplit(r.url).netloc, timeout=HANG_SECONDS)) for r in replicas]
        self.outcomes, self.slowest = Counter[str](), 0.0
        self._answered_at: dict[str, float] = {}

    def call(self, path: str, body: Body = None, key: str | None = None) -> bytes | None:
        """POST the body, or GET without one. A failure is counted, and gives None."""
        headers = {"Content-Type": "application/json", "Idempotency-Key": key or secrets.token_hex(8)}
        content = json.dumps(body).encode() if isinstance(body, Mapping) else body
        deadline = time.monotonic() + 2 * HANG_SECONDS
        for replica, connection in cycle(self._replicas):
            result = self._send(replica, connection, path, content, headers if body else {})
            if isinstance(result, bytes):
                return result
            outcome = result if time.monotonic() < deadline else "hung"
            self.outcomes[outcome] += 1
            if outcome in ("hung", "unexpected"):
                break
            time.sleep(RETRY_SECONDS)
        return None

    def _send(
        self, replica: Server, connection: HTTPConnection, path: str, content: bytes | None, headers: Any
    ) -> bytes | str:
        """The body of a success, or else the name of what happened."""
        began_at = time.monotonic()
        if began_at > self._answered_at.get(replica.url, 0) + IDLE_SECONDS:
            connection.close()
        try:
            connection.request("POST" if content else "GET", path, content, headers)
            response = connection.getresponse()
            body = response.read()
        except (OSError, HTTPException) as error:
            connection.close()
            if isinstance(error, TimeoutError):
                return "hung"
            # A connection from before a restart fails when it is next used.
            is_steady = replica.up_since <= self._answered_at.get(replica.url, 0)
            return _unexpected(path, repr(error)) if is_steady else "replica away"
        self._answered_at[replica.url] = time.monotonic()
        self.slowest = max(self.slowest, time.monotonic() - began_at)
        if response.status < 300:
            return body
        is_refusal = response.status == 503 and response.getheader("Retry-After")
        return (
            f"503 {json.loads(body)['code']}"
            if is_refusal
            else _unexpected(path, f"{response.status} {body!r}")
        )

    def need(self, path: str, body: Body = None, key: str | None = None) -> bytes:
        """A call that the run cannot do without."""
        if (answer := self.call(path, body, key)) is None:
            raise RuntimeError(f"{path} failed: {dict(self.outcomes)}")
        return answer

    def fetch(self, path: str, body: Body = None) -> Any:
        return json.loads(self.need(path, body))

    def judge(self, is_right: bool) -> None:
        """Count an answer."""
        self.outcomes["right" if is_right else "wrong"] += 1


def await_end(caller: Caller, path: str) -> Any:
    """Return a job once it has ended, or None once it has stopped making progress."""
    done, moved_at = -1, time.monotonic()
    while not (job := caller.fetch(path))["ended_at"]:
        if job["done"] != done:
            done, moved_at = job["done"], time.monotonic()
        if time.monotonic() > moved_at + HANG_SECONDS:
            return None
        time.sleep(RETRY_SECONDS)
    return job


class Truth:
    """Declined applicants, their risks as a calm service gave them, and the model straight in onnxruntime."""

    def __init__(self, caller: Caller) -> None:
        content = lender.train()
        own = {
            "id": lender.MODEL_ID,
            "file_id": caller.fetch("/v1/files", content)["id"],
            "features": FEATURES,
        }
        caller.fetch("/v1/models", lender.DEFINITION | own)
        self._session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
        rows = (dict(zip(NAMES, point, strict=True)) for point in lender.applicants(1000, 7).tolist())
        self.rows = [row for row in rows if 0.3 < self._score(row) < 0.69][:APPLICANTS]
        self.risks = [caller.fetch("/v1/risk", SETTINGS | {"counterfactual": r})["risk"] for r in self.rows]

    def _score(self, row: Mapping[str, float]) -> float:
        point = np.array([[row[name] for name in NAMES]], np.float32)
        return self._session.run(None, {self._session.get_inputs()[0].name: point})[0].item()

    def accepts(self, row: Mapping[str, float], reference: str, answer: Mapping[str, Any]) -> bool:
        """The answer is this applicant's, and its advice is approved and within every feature's limits."""
        if (answer.get("input"), answer["reference"]) != (row, reference):
            return False
        if (advice := answer["counterfactual"]) is None:
            return answer["timed_out"]
        allowed = all(_may_move(f, row[f["name"]], advice[f["name"]]) for f in FEATURES)
        return allowed and self._score(advice) >= answer["cutoff"] == lender.DEFINITION["cutoff"]


def _may_move(feature: Mapping[str, Any], before: float, after: float) -> bool:
    direction = "increase" if after > before else "decrease"
    in_range = feature["min"] <= after <= feature["max"]
    return after == before or (in_range and feature.get("change", "any") in ("any", direction))


@dataclass
class Client:
    """Asks about the network's applicants. `records` has the ids of the advice that it received."""

    caller: Caller
    truth: Truth
    ledger: Ledger
    chance: random.Random
    records: list[str] = field(default_factory=list)

    def ask(self) -> None:
        """Send eight requests: one for advice, five for a risk, and two for a record."""
        for ask in (self._ask_for_advice, *[self._ask_for_risk] * 5, *[self._read_a_record] * 2):
            if (is_right := ask()) is not None:
                self.caller.judge(is_right)

    def _ask_for_advice(self) -> bool | None:
        row, reference = self.chance.choice(self.truth.rows), secrets.token_hex(8)
        if not (
            body := self.caller.call("/v1/counterfactuals", SETTINGS | {"input": row, "reference": reference})
        ):
            return None
        answer = json.loads(body)
        self.records.append(answer["id"])
        self.ledger.advice[answer["id"]] = hashlib.sha256(body).digest()
        return self.truth.accepts(row, reference, answer)

    def _ask_for_risk(self) -> bool | None:
        number = self.chance.randrange(len(self.truth.rows))
        body = self.caller.call("/v1/risk", SETTINGS | {"counterfactual": self.truth.rows[number]})
        return json.loads(body)["risk"] == self.truth.risks[number] if body else None

    def _read_a_record(self) -> bool | None:
        if not self.records:
            return None
        advice_id = self.chance.choice(self.records)
        body = self.caller.call(f"/v1/counterfactuals/{advice_id}")
        return hashlib.sha256(body).digest() == self.ledger.advice[advice_id] if body else None


class Batch:
    """A job that starts when it is made. Its file repeats the applicants, each under a new reference."""

    def __init__(self, caller: Caller, truth: Truth, ledger: Ledger, size: int) -> None:
        self._caller, self._truth, self._ledger = caller, truth, ledger
        self._rows = {secrets.token_hex(8): row for row in islice(cycle(truth.rows), size)}
        text = io.StringIO()
        csv.writer(text).writerows(
            [["id", *NAMES], *([name, *row.values()] for name, row in self._rows.items())]
        )
        file_id = caller.fetch("/v1/files", text.getvalue().encode())["id"]
        self._id = caller.fetch("/v1/batches", SETTINGS | {"file_id": file_id, "reference_column": "id"})[
            "id"
        ]

    def look(self) -> dict[str, Any]:
        return self._caller.fetch(f"/v1/batches/{self._id}")

    def check(self) -> Counter[str]:
        """Wait for the end, and count the outcomes of the rows."""
        if not (job := await_end(self._caller, f"/v1/batches/{self._id}")):
            return Counter(hung=1)
        lines = (self._caller.call(f"/v1/batches/{self._id}/rows") or b"").splitlines()
        if (job["status"], len(lines)) != ("succeeded", len(self._rows)):
            return Counter(lost=len(self._rows) - len(lines), unexpected=1)
        outcomes = Counter({"batches succeeded": 1})
        for (reference, row), answer in zip(self._rows.items(), map(json.loads, lines), strict=True):
            outcomes["right rows of batches" if self._truth.accepts(row, reference, answer) else "wrong"] += 1
            self._ledger.advice[answer.get("id")] = None
        return outcomes
