"""Letters, returns, outcomes and mailings for a scorecard, checked against points that are added up here.

Every applicant is declined for their debt, and is advised to bring it under $4,000. A second model, which
gives fewer points for that, decides when they return. So a return can be approved, honored or declined.
"""

import hashlib
import io
import json
import random
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from pypdf import PdfReader

from benchmarks.checked_load import Caller, await_end
from benchmarks.ledger import Ledger, Person

MODEL_ID, LIVE_MODEL_ID, CUTOFF = "checked-card", "next-checked-card", 550
# The points for a low debt.
POINTS = {MODEL_ID: 60, LIVE_MODEL_ID: 40}
CARD = """feature,bin,points
base,,500
debt,"(-inf, 4000)",{points}
debt,"[4000, inf)",0
income,"(-inf, 30000)",0
income,"[30000, inf)",20
"""
ADDRESS = ["1 Example Street", "Sampletown, IL 00000"]
DEFINITION = {
    "format": "points",
    "cutoff": CUTOFF,
    "currency": "USD",
    "features": [
        {"name": "debt", "meaning": "revolving_balance", "min": 0, "max": 20_000, "step": 100}
        | {"change": "decrease", "per_month": 600},
        {"name": "income", "meaning": "income", "per": "year", "min": 0, "max": 90_000, "change": "none"},
    ],
    "creditor": {
        "name": "Synthetic Bank",
        "address": ADDRESS,
        "phone": "(309) 555-0100",
        "jurisdiction": "us",
    }
    | {"regulator": {"name": "Synthetic Regulator", "address": ADDRESS}},
    "honor": {"grace_months": 3},
    "score_column": "score",
    "defaults": {"tau": 1, "months": 24, "soonest": True, "include_reasons": True},
}
# The debt of every plan: the highest multiple of the step that earns the points.
GOAL = 3900
# These are the shares of the letters that are also read as a PDF, and of the requests that are sent twice.
PDF_SHARE, TWICE_SHARE = 0.1, 0.25
OUTCOMES_AT_ONCE = 10


def points(model_id: str, debt: int, income: int) -> int:
    return 500 + POINTS[model_id] * (debt < 4000) + 20 * (income >= 30_000)


def register_cards(caller: Caller) -> None:
    for model_id, gain in POINTS.items():
        past = [(100 * number, 800 * (7 * number % 100)) for number in range(100)]
        table = _csv("debt,income,score", ((*row, points(model_id, *row)) for row in past))
        files = {"file_id": CARD.format(points=gain).encode(), "reference_file_id": table}
        ids = {name: caller.fetch("/v1/files", content)["id"] for name, content in files.items()}
        caller.fetch("/v1/models", DEFINITION | ids | {"id": model_id})


def _csv(header: str, rows: Iterable[Sequence[object]]) -> bytes:
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]).encode()


class Applicant(NamedTuple):
    reference: str
    debt: int
    income: int

    @classmethod
    def drawn(cls, chance: random.Random) -> "Applicant":
        return cls(secrets.token_hex(8), 100 * chance.randint(50, 120), chance.choice((20_000, 40_000)))

    @property
    def name(self) -> str:
        return f"Applicant {self.reference.upper()}"

    @property
    def phrases(self) -> tuple[str, ...]:
        """What their letter must say: whom it is for, what to pay, and what they then owe."""
        return self.name, self.reference, f"${self.debt - GOAL:,}", f"${GOAL:,}"


class Desk:
    """Takes one applicant after another from the decline to the outcome of their loan, and keeps the ledger.

    Some requests go to both replicas at once: under one Idempotency-Key, as an impatient client's retry does,
    or under two, as when two people at the lender enter the same return.
    """

    def __init__(self, callers: Sequence[Caller], ledger: Ledger, chance: random.Random) -> None:
        self._callers, self._caller, self._ledger, self._chance = callers, callers[0], ledger, chance
        self._loans: list[Person] = []

    def serve(self) -> None:
        applicant = Applicant.drawn(self._chance)
        person = self._ledger.people[applicant.reference] = Person(applicant.reference, applicant.phrases)
        letter_id = self._issue(applicant, self._advise(applicant), person)
        if self._chance.random() < 0.3:
            self._come_back(letter_id, applicant._replace(debt=applicant.debt - 500), person)
        if self._chance.random() < 0.8:
            self._come_back(letter_id, applicant._replace(debt=100 * self._chance.randint(30, 39)), person)
            self._loans.append(person)
        if len(self._loans) >= OUTCOMES_AT_ONCE:
            self.upload_outcomes()

    def upload_outcomes(self) -> None:
        loans, self._loans = self._loans, []
        if not loans:
            return
        for person in loans:
            is_made = self._chance.random() < 0.9
            person.outcome = is_made, (self._chance.random() < 0.2 if is_made else None)
        rows = ((each.reference, *("" if x is None else x for x in each.outcome or ())) for each in loans)
        file_id = self._caller.fetch("/v1/files", _csv("reference,made,defaulted", rows))["id"]
        stored = json.loads(self._post("/v1/outcomes", {"model_id": MODEL_ID, "file_id": file_id}))
        self._caller.judge(stored["rows"] == stored["with_letter"] == len(loans))

    def _advise(self, applicant: Applicant) -> str:
        row = {"debt": applicant.debt, "income": applicant.income}
        body = self._post(
            "/v1/counterfactuals", {"model_id": MODEL_ID, "input": row, "reference": applicant.reference}
        )
        answer = json.loads(body)
        self._ledger.advice[answer["id"]] = hashlib.sha256(body).digest()
        self._caller.judge(answer["counterfactual"] == row | {"debt": GOAL})
        return answer["id"]

    def _issue(self, applicant: Applicant, advice_id: str, person: Person) -> str:
        order = {"counterfactual_id": advice_id, "recipient": {"name": applicant.name, "address": ADDRESS}}
        letter = json.loads(self._post("/v1/letters", order))
        person.letter_id = letter["id"]
        is_theirs = (letter["counterfactual_id"], letter["reference"]) == (advice_id, applicant.reference)
        self._caller.judge(is_theirs and letter["honored_until"] > letter["issued_on"])
        path = f"/v1/letters/{letter['id']}/document"
        self._caller.judge(person.is_named_in(self._caller.need(f"{path}?format=text").decode()))
        if self._chance.random() < PDF_SHARE:
            self._caller.judge(person.is_named_in(_text_of(self._caller.need(path))))
        return letter["id"]

    def _come_back(self, letter_id: str, applicant: Applicant, person: Person) -> None:
        row = {"debt": applicant.debt, "income": applicant.income}
        then, now = (points(model_id, **row) for model_id in POINTS)
        decision = "approved" if now >= CUTOFF else "honored" if then >= CUTOFF else "declined"
        expected = {"letter_id": letter_id, "input": row, "decision": decision, "followed": then >= CUTOFF}
        expected |= {"score_then": then, "score_now": now}
        by_reference = {"model_id": MODEL_ID, "reference": applicant.reference}
        request = self._chance.choice([{"letter_id": letter_id}, by_reference])
        request = {**request, "live_model_id": LIVE_MODEL_ID, "input": row}
        if self._chance.random() < TWICE_SHARE:
            bodies = self._post_to_both("/v1/returns", request, None)
        else:
            bodies = [self._post("/v1/returns", request)]
        answers = list(map(json.loads, bodies))
        # Of two that are honored, exactly one must say that the other came first.
        warned = sum(each["code"] == "already_accepted" for one in answers for each in one["warnings"])
        is_warned = warned == (len(answers) - 1 if decision == "honored" else 0)
        for body, answer in zip(bodies, answers, strict=True):
            self._ledger.returns[answer["id"]] = hashlib.sha256(body).digest()
            self._caller.judge(is_warned and {name: answer[name] for name in expected} == expected)
        person.decisions.add(decision)

    def _post(self, path: str, request: Mapping[str, Any]) -> bytes:
        if self._chance.random() >= TWICE_SHARE:
            return self._caller.need(path, request)
        first, second = self._post_to_both(path, request, secrets.token_hex(8))
        self._caller.judge(first == second)
        return first

    def _post_to_both(self, path: str, request: Mapping[str, Any], key: str | None) -> list[bytes]:
        with ThreadPoolExecutor(len(self._callers)) as threads:
            return list(threads.map(lambda caller: caller.need(path, request, key), self._callers))


def _text_of(pdf: bytes) -> str:
    return " ".join(page.extract_text() for page in PdfReader(io.BytesIO(pdf), strict=True).pages)


class Mailing:
    """A table that is mailed twice at once, as when `trex mail` is run again while its first job goes on.

    The two batches start when it is made.
    """

    def __init__(self, caller: Caller, ledger: Ledger, chance: random.Random, size: int) -> None:
        self._caller, self._ledger = caller, ledger
        self._applicants = [Applicant.drawn(chance) for _ in range(size)]
        rows = ((*each, each.name, f'"{", ".join(ADDRESS)}"') for each in self._applicants)
        file_id = caller.fetch("/v1/files", _csv("id,debt,income,name,address", rows))["id"]
        batch = {"model_id": MODEL_ID, "file_id": file_id, "reference_column": "id"}
        self._batch_ids = [caller.fetch("/v1/batches", batch)["id"] for _ in range(2)]
        self._paths: list[str] = []

    def start(self) -> None:
        """Wait for the batches, and start a mailing for each."""
        for batch_id in self._batch_ids:
            await_end(self._caller, f"/v1/batches/{batch_id}")
        ids = (self._caller.fetch("/v1/mailings", {"batch_id": each})["id"] for each in self._batch_ids)
        self._paths = [f"/v1/mailings/{each}" for each in ids]

    def has_ended(self) -> bool:
        return all(self._caller.fetch(path)["ended_at"] for path in self._paths)

    def check(self) -> Counter[str]:
        """Wait for the end. One mailing must have issued each letter, and the other must cite it."""
        if not all(await_end(self._caller, path) for path in self._paths):
            return Counter(hung=1)
        tables = [map(json.loads, self._caller.need(f"{path}/rows").splitlines()) for path in self._paths]
        outcomes = Counter[str]()
        for applicant, *rows in zip(self._applicants, *tables, strict=True):
            [(reference, letter_id), *others] = {(row["reference"], row["letter_id"]) for row in rows}
            self._ledger.people[reference] = Person(reference, applicant.phrases, letter_id)
            self._ledger.advice |= dict.fromkeys(row["counterfactual_id"] for row in rows)
            is_once = not others and sorted(row["status"] for row in rows) == ["already_issued", "issued"]
            outcomes[
                "right rows of mailings" if is_once and reference == applicant.reference else "wrong"
            ] += 1
        return outcomes
