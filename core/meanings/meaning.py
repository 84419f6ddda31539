"""One entry of the catalogue, and the reading of the catalogue's files."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal

FOLDER = Path(__file__).parent

# How an attribute changes. `catalog.toml` explains each way.
Changes = Literal[
    "chosen", "paid", "saved", "cut", "earned", "drops_out", "passes", "follows", "frozen", "protected"
]
Unit = Literal["money", "ratio", "count", "time", "number", "level"]
LoanPart = Literal["amount", "term", "rate", "payment", "price", "down_payment"]


@dataclass(frozen=True)
class Meaning:
    """An attribute that consumer lenders use. The head of `catalog.toml` explains the fields."""

    name: str
    family: str
    unit: Unit
    changes: Changes = "frozen"
    better: Literal["higher", "lower"] | None = None
    loan: LoanPart | None = None
    habit: str | None = None
    is_periodic: bool = False
    is_event: bool = False
    includes: str | None = None
    share_of: str | None = None
    limits: Mapping[str, Any] = field(default_factory=dict)
    formulas: Sequence[Mapping[str, Any]] = ()
    names: Sequence[str] = ()
    allows: str = ""
    values: Mapping[str, Any] = field(default_factory=dict)

    @property
    def takes_money(self) -> bool:
        """True if a step on it is an amount that comes out of the applicant's monthly budget."""
        return self.unit == "money" and self.changes in ("paid", "saved")

    def words(self, language: str) -> Mapping[str, Any]:
        """Return the label and the sentences in a language. They are empty if it has none for this entry."""
        return words_of(language).get(self.name, {})


def read_data(name: str) -> dict[str, Any]:
    path = FOLDER / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


@cache
def words_of(language: str) -> dict[str, Any]:
    return read_data(f"words/{language}")


MEANINGS = {name: Meaning(name, **fields) for name, fields in read_data("catalog").items()}
