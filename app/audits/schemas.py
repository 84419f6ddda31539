"""The request, the result and the warnings of an audit."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from app.http.fields import Body, Name, Row
from app.jobs.schemas import Job
from core.answers import Notice

KIND = "audit"


@dataclass(frozen=True)
class Cause:
    """Why `count` records could not be scored."""

    field: str
    message: str
    count: int


@dataclass(frozen=True)
class Exposure:
    """What `honor` would cost with this variant live, if everyone followed their plan and returned.

    Of the `open_plans`, the variant's score has `declined` so many that meet the policy, and which a
    commitment would therefore approve. The letters of `committed` of those make one. `default_chance` is the
    variant's mean chance of a bad outcome for them, and `default_chance_at_cutoff` the highest that it
    approves. Points are turned into chances by the stored outcomes of loans that were approved at once, so
    the variant must keep the live scorecard's scale. Without 30 good and 30 bad such loans, they are null.
    """

    open_plans: int
    declined: int
    committed: int
    default_chance: float | None
    default_chance_at_cutoff: float | None
    expected_defaults: float | None


@dataclass(frozen=True)
class AuditResult:
    """The variant scored `checked` counterfactuals, and declined `broken` of them.

    `validity` is `1 − broken / checked`, or null if nothing was checked. `unscorable` counts further ones,
    which the variant could not score. If the model has issued letters, the audit `counts` applicants: by
    their latest letter that is still open, or else by their latest advice that has a reference or came from a
    batch. Otherwise it counts every piece of stored advice. `since` and `promised_only` are the request's
    filters, and null in an audit by an earlier release.
    """

    variant: str
    file_id: str
    checked: int
    broken: int
    unscorable: int
    validity: float | None
    unscorable_causes: list[Cause]
    counts: Literal["applicants", "advice"] = "advice"
    exposure: Exposure | None = None
    since: datetime | None = None
    promised_only: bool | None = None


def _require_date(since: object) -> object:
    """Refuse the likes of `2026` and `20260301`, which would be read as seconds since 1970."""
    if not re.match(r"\d{4}-\d\d-\d\d", str(since)):
        raise ValueError("Write a date or time such as 2026-03-01 or 2026-03-01T09:00:00+01:00")
    return since


def _in_utc(since: datetime) -> datetime:
    try:
        return since.replace(tzinfo=since.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        raise ValueError("Must lie between the years 1 and 9999 in UTC") from None


Since = Annotated[datetime, Field(strict=False), BeforeValidator(_require_date), AfterValidator(_in_utc)]


class AuditRequest(Body):
    """A variant, and the stored advice to replay against it."""

    model_id: Name
    variant: Name
    since: Since | None = Field(None, description="Only advice from then on. UTC by default.")
    advice_model_id: Name | None = Field(
        None, description="The model that gave the advice, if it is another."
    )
    fill: Row | None = Field(None, description="Values for the features that that model does not have.")
    promised_only: bool = Field(False, description="Count only the advice that carried a promise.")


class Audit(Job):
    """An audit job. `done` and `total` count stored records."""

    result: AuditResult | None
    warnings: list[Notice] = Field(
        [],
        description="Why the result no longer speaks for the variant: `audit_mismatch` or `audit_outdated`.",
    )
