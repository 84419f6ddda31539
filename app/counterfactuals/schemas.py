from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field

from app.counterfactuals.settings import AdviceSettings
from app.http.fields import Name, Row, Text
from core.answers import Answer


class CounterfactualRequest(AdviceSettings):
    """An applicant, and any settings. One that is left out comes from the model's `defaults`."""

    model_id: Name
    input: Row = Field(description="Every feature by name. A missing value is an explicit null.")
    start: Row | None = Field(None, description="A counterfactual of your own to begin from.")
    reference: Text | None = Field(None, description="Your own id for the application.")


class ResolvedSettings(AdviceSettings):
    """The settings that the search ran with."""

    start: Row | None


class Promise(BaseModel):
    validity: float
    calibration_id: str


@dataclass(frozen=True, kw_only=True)
class Counterfactual(Answer):
    """The answer for one applicant, and what it came from. `id` is null where it was not stored."""

    id: str | None
    created_at: datetime
    reference: str | None
    model_id: str
    variant: str
    file_id: str
    cutoff: float
    engine_version: str
    promise: Promise | None
    settings: ResolvedSettings


class CounterfactualPage(BaseModel):
    items: list[Counterfactual]
    next_cursor: str | None
