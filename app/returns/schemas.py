from collections.abc import Sequence
from datetime import date, datetime
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from app.http.fields import Body, Name, Row, Text
from core.answers import Change, Notice


class NewReturn(Body):
    """An applicant as they now are, and their letter: by its id, or the latest with their reference."""

    letter_id: Text | None = None
    model_id: Name | None = Field(None, description="The model that issued the letter.")
    reference: Text | None = None
    live_model_id: Name | None = Field(
        None, description="The model that decides today, if another has replaced that of the letter."
    )
    input: Row = Field(description="Every feature by name, of the live model and of the letter's.")

    @model_validator(mode="after")
    def _one_letter(self) -> Self:
        is_by_id = self.letter_id and not self.reference
        if not (is_by_id or (self.model_id and self.reference and not self.letter_id)):
            raise ValueError("Give either letter_id, or model_id and reference")
        return self


class Assessor(BaseModel):
    """The exact model that gave a score."""

    model_id: str
    revision: int
    variant: str
    file_id: str
    cutoff: float


class ReturnRecord(BaseModel):
    """The decision on an applicant who came back, and what it rests on."""

    id: str
    created_at: datetime
    letter_id: str
    model_id: str
    reference: str | None
    decision: Literal["approved", "honored", "declined"] = Field(
        description="`approved` by the live model, `honored` by the letter's commitment, or `declined`."
    )
    message: str = Field(description="Why, for the lender's staff.")
    followed: bool = Field(description="Whether a plan of the letter was carried out.")
    approved_now: bool = Field(description="By the live model, with today's cutoff and policy.")
    approved_then: bool = Field(description="By the model and cutoff that gave the advice.")
    expired: bool = Field(description="Whether `honored_until` has passed, in the creditor's time zone.")
    honored_until: date | None
    remaining: Sequence[Change] = Field(
        description="What is left of the plan that is nearest to done, in the letter's language."
    )
    remaining_months: int
    plan: int | None = Field(description="That plan, or the followed one. 0 is the first, 1 an alternative.")
    within_ranges: bool | None = Field(description="Null for advice without ranges.")
    score_now: float
    score_then: float | None = Field(description="Null if that model cannot score the input.")
    as_planned: Sequence[str] = Field(
        description="The features for which `score_then` took the plan's value, since the applicant's "
        "differs from it only by rounding or by time."
    )
    failed_policy: Sequence[str] = Field(description="The codes of today's policy rules that fail.")
    decided_by: Assessor = Field(description="`model_then` for an honored return, and else `model_now`.")
    model_now: Assessor
    model_then: Assessor
    input: Row
    warnings: Sequence[Notice]


class ReturnPage(BaseModel):
    items: list[ReturnRecord]
    next_cursor: str | None
