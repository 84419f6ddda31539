from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.http.fields import Body, Text
from app.jobs.schemas import Job
from app.letters.schemas import MAX_KEY_FACTORS, CreditReport, LanguageField
from app.models.creditor import MAX_ADDRESS_LINES

KIND = "mailing"

# `already_issued` is a row whose letter an earlier mailing, row or request issued. No letter is due to the
# `approved`.
RowStatus = Literal["issued", "already_issued", "held", "approved"]


class MailingColumns(Body):
    """The batch's columns that hold each detail. One that is left out is found by its usual names.

    The street's lines, `city`, `state`, `postal_code` and `country` are put together as the local post
    expects. A cell of `address` may also hold several lines, or the whole address.
    """

    name: Annotated[list[Text], Field(max_length=5)] | None = Field(
        None, description="Their cells are joined with spaces."
    )
    address: Annotated[list[Text], Field(max_length=MAX_ADDRESS_LINES)] | None = None
    city: Text | None = None
    state: Text | None = None
    postal_code: Text | None = None
    country: Text | None = None
    language: Text | None = None
    agency_name: Text | None = None
    agency_address: Text | None = None
    agency_phone: Text | None = None
    score: Text | None = Field(None, description="The bureau's score. It may be one of the model's features.")
    score_date: Text | None = None
    score_min: Text | None = None
    score_max: Text | None = None
    score_provider: Text | None = None
    key_factors: Annotated[list[Text], Field(max_length=MAX_KEY_FACTORS)] | None = Field(
        None, description="A cell may hold several, between semicolons."
    )


class MailingRequest(Body):
    batch_id: Text = Field(description="A batch that has succeeded, and stored its advice.")
    columns: MailingColumns = MailingColumns.model_validate({})
    language: LanguageField = None
    credit_report: CreditReport | None = Field(
        None,
        description="What all rows share, such as the agency and the range. A row's own cells come first.",
    )


class MailingResult(BaseModel):
    """The number of rows with each status."""

    issued: int = 0
    already_issued: int = 0
    held: int = 0
    approved: int = 0
    columns: dict[str, list[str]] = Field(description="The columns from which each detail was read.")


class Mailing(Job):
    """`done` and `total` count rows."""

    result: MailingResult | None
