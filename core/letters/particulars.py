"""What a notice needs beyond the advice: who writes to whom, on which day, and with which credit report."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

Jurisdiction = Literal["us", "eu"]


@dataclass(frozen=True, kw_only=True)
class Party:
    """A person or an institution. The `address` is a list of lines."""

    name: str
    address: Sequence[str] = ()
    phone: str | None = None

    @property
    def lines(self) -> list[str]:
        return [self.name, *self.address, *([self.phone] if self.phone else [])]


@dataclass(frozen=True, kw_only=True)
class Creditor(Party):
    """The lender. The `regulator` is the agency that supervises it."""

    jurisdiction: Jurisdiction
    regulator: Party | None = None
    timezone: str = "UTC"
    logo_file_id: str | None = None


@dataclass(frozen=True, kw_only=True)
class CreditReport:
    """The credit report on which a decision rests, with the bureau's score if one was used."""

    agency: Party
    score: float | None = None
    score_date: date | None = None
    score_min: float | None = None
    score_max: float | None = None
    score_provider: str | None = None
    key_factors: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Particulars:
    """`day` is in the creditor's time zone.

    `has_parity` is true if the file that gave the advice was shown to give the lender's own scores.
    `honored_until` is the last day of the lender's commitment, if the letter makes one.
    """

    creditor: Creditor | None
    recipient: Party
    credit_report: CreditReport | None
    day: date
    has_parity: bool
    honored_until: date | None = None
