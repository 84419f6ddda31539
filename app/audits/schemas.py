import re
from datetime import UTC, datetime

from pydantic import Field, field_validator

from app.audits.orders import AuditResult
from app.http.fields import Body, Name, Row
from app.jobs.schemas import Job


class AuditRequest(Body):
    """A variant, and the stored advice to replay against it."""

    model_id: Name
    variant: Name
    since: datetime | None = Field(
        None, strict=False, description="Only advice from then on. UTC by default."
    )
    advice_model_id: Name | None = Field(
        None, description="The model that gave the advice, if it is another."
    )
    fill: Row | None = Field(None, description="Values for the features that that model does not have.")

    @field_validator("since", mode="before")
    @classmethod
    def _is_a_date(cls, since: object) -> object:
        """`2026` and `20260301` would be taken for seconds since 1970, and select all advice."""
        if since is not None and not re.match(r"\d{4}-\d\d-\d\d", str(since)):
            raise ValueError("Write a date or time such as 2026-03-01 or 2026-03-01T09:00:00+01:00")
        return since

    @field_validator("since")
    @classmethod
    def _in_utc(cls, since: datetime | None) -> datetime | None:
        try:
            return since and since.replace(tzinfo=since.tzinfo or UTC).astimezone(UTC)
        except OverflowError:
            raise ValueError("Must lie between the years 1 and 9999 in UTC") from None


class Audit(Job):
    """`done` and `total` count records."""

    result: AuditResult | None
