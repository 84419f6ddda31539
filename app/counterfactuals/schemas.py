from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field, model_validator

from app.http.fields import Body, Name, Row, Text
from app.settings.schemas import AdviceSettings
from core.answers import Answer, Notice
from core.letters.holds import Hold
from model_store.formats import Basis, RetrainOn


class CounterfactualRequest(AdviceSettings):
    """An applicant, and any settings. One that is left out comes from the model's `defaults`."""

    model_id: Name
    input: Row = Field(description="Every feature by name. A missing value is an explicit null.")
    start: Row | None = Field(None, description="A counterfactual of your own to begin from.")
    reference: Text | None = Field(None, description="Your own id for the application.")


class ResolvedSettings(AdviceSettings):
    """The settings that the search ran with.

    If a `target_validity` was given, `tau` is the τ that it led to.
    """

    start: Row | None

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        return self


class Promise(BaseModel):
    """On average, at least this share of retrains like the registered ones approve such advice."""

    validity: float
    calibration_id: str
    basis: Basis = Field("retrains", description="`refits` where any judge was a stand-in for a retrain.")
    retrain_on: RetrainOn | None = Field(
        None, description="What the retrains that refits stand for are fitted on. Null for real retrains."
    )
    covered_share: float | None = Field(
        None, description="The share of the declined who get advice with this promise."
    )


class HedgedFile(BaseModel):
    """A file whose score counted in the risk, where the source is `variants`."""

    file_id: str
    weight: float


@dataclass(frozen=True, kw_only=True)
class Counterfactual(Answer):
    """The answer for one applicant, and what it came from. `id` is null where it was not stored.

    Advice with any `holds` must not go to the applicant, and gets no letter.
    """

    id: str | None
    created_at: datetime
    reference: str | None
    model_id: str
    revision: int = 1
    variant: str
    file_id: str
    hedged: list[HedgedFile]
    cutoff: float
    engine_version: str
    promise: Promise | None
    settings: ResolvedSettings
    holds: Sequence[Hold] = ()


class CounterfactualPage(BaseModel):
    items: list[Counterfactual]
    next_cursor: str | None


class ReturnRequest(Body):
    input: Row = Field(description="Every feature by name, as the applicant now is.")


class ReturnCheck(BaseModel):
    """How the input is judged `then`, by the file and revision that gave the advice, and `now`."""

    followed: bool = Field(description="Whether every change of the advice, or of an alternative, was made.")
    unmet: list[str] = Field(description="The features that fall short, in the plan that is nearest to done.")
    within_ranges: bool | None = Field(
        None,
        description="Whether every change of one plan lies in its range. Null for advice without ranges.",
    )
    approved_then: bool
    approved_now: bool
    score_then: float
    score_now: float
    live_variant: str
    warnings: list[Notice] = Field([], description="Such as for a value far outside its range.")
