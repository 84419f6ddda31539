"""What the clients of a load were told, to be compared at its end with what the service has stored."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# Gives the rows of an SQL query.
Select = Callable[[str], Sequence[Any]]


@dataclass
class Person:
    """An applicant who was sent a letter, which has the `phrases`. `outcome` is (made, defaulted)."""

    reference: str
    phrases: Sequence[str]
    letter_id: str = ""
    decisions: set[str] = field(default_factory=set)
    outcome: tuple[bool, bool | None] | None = None

    def is_named_in(self, letter: str) -> bool:
        return all(phrase in " ".join(letter.split()) for phrase in self.phrases)


@dataclass
class Ledger:
    """`advice` and `returns` have each record's id with its SHA-256, or with None if a job stored it."""

    advice: dict[str, bytes | None] = field(default_factory=dict)
    returns: dict[str, bytes | None] = field(default_factory=dict)
    people: dict[str, Person] = field(default_factory=dict)

    def compare_tables(self, select: Select) -> Counter[str]:
        """Every request was repeated until it succeeded, so a record that no client knows of is a double."""
        outcomes = Counter[str]()
        for table, known in (("advice", self.advice), ("returns", self.returns)):
            outcomes += _compare(table, known, dict(select(f"SELECT id, body FROM {table}")), _has_digest)
        rows = select("SELECT id, reference, text FROM letters JOIN letter_documents ON letter_id = id")
        letters = {letter_id: rest for letter_id, *rest in rows}
        outcomes += _compare("letters", {p.letter_id: p for p in self.people.values()}, letters, _is_theirs)
        loans = {
            name: tuple(rest) for name, *rest in select("SELECT reference, is_made, defaulted FROM outcomes")
        }
        uploaded = {person.reference: person.outcome for person in self.people.values() if person.outcome}
        return outcomes + _compare("outcomes", uploaded, loans, tuple.__eq__)

    def compare_results(self, results: Mapping[str, Any]) -> Counter[str]:
        """`results` are the service's counts of applicants."""
        people = self.people.values()
        counts = {
            "sent": len(people),
            "with_plan": len(people),
            "returned": sum(bool(each.decisions) for each in people),
            "followed": sum(bool(each.decisions - {"declined"}) for each in people),
            "approved": sum("approved" in each.decisions for each in people),
            "honored": sum("honored" in each.decisions for each in people),
            "loans": sum(bool(each.outcome and each.outcome[0]) for each in people),
            "defaults": sum(bool(each.outcome and each.outcome[1]) for each in people),
        }
        return Counter("right counts of results" if results[n] == counts[n] else "wrong" for n in counts)


def _compare(
    table: str, known: Mapping[str, Any], stored: Mapping[str, Any], agree: Callable[[Any, Any], bool]
) -> Counter[str]:
    return Counter(
        {f"stored {table}": len(stored)},
        lost=len(known.keys() - stored.keys()),
        doubled=len(stored.keys() - known.keys()),
        wrong=sum(not agree(known[key], stored[key]) for key in known.keys() & stored.keys()),
    )


def _has_digest(digest: bytes | None, body: str) -> bool:
    return digest in (None, hashlib.sha256(body.encode()).digest())


def _is_theirs(person: Person, letter: Sequence[Any]) -> bool:
    reference, compressed = letter
    return reference == person.reference and person.is_named_in(zlib.decompress(compressed).decode())
