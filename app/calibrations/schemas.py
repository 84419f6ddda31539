"""The request and the result of a calibration."""

from typing import Annotated

from pydantic import BaseModel, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from app.http.fields import WHOLE, FeatureNames, Name, Text
from app.jobs.schemas import Job
from app.settings.schemas import AdviceSettings
from model_store.formats import Basis, Findings

DEFAULT_APPLICANTS, MAX_APPLICANTS = 500, 2000

KIND = "calibration"

Groups = Annotated[
    list[Text],
    Field(
        max_length=10,
        description="Columns of the table. One τ is chosen for everyone, at which the promise holds in each "
        "of their groups that is large enough to measure. Numbers are cut into bands.",
    ),
]


class CalibrationRequest(AdviceSettings):
    """Past applicants, and the settings of the requests that are to get a promise."""

    model_id: Name
    file_id: Text = Field(description="An uploaded table. The rows that the model declines are used.")
    variant: Name | None = Field(None, description="Calibrate this candidate as if it were live.")
    applicants: Annotated[int, Field(ge=1, le=MAX_APPLICANTS), WHOLE] = Field(
        DEFAULT_APPLICANTS, description="The most declined applicants to try. More allow a higher promise."
    )
    locks: FeatureNames = Field(
        [], description="Features that applicants may refuse to change. The promise covers freezing any one."
    )
    groups: Groups = Field([])
    tau: SkipJsonSchema[None] = None
    target_validity: SkipJsonSchema[None] = None

    @field_validator("tau", "target_validity", mode="before")
    @classmethod
    def _no_goal(cls, value: object) -> None:
        if value is not None:
            raise ValueError("Leave it out: a calibration tries many tau")


class Calibration(Job):
    """`done` counts applicants, once for each τ. `total` is the most that it can come to."""

    result: Findings | None


class FinishedCalibration(BaseModel):
    id: str
    file_id: str = Field(description="The file that was calibrated as the live one.")
    current: bool = Field(
        description="Whether the files, their weights, the decision and the engine are the same now."
    )
    variant: str | None = Field(
        None, description="The live variant if it is `current`, or another whose promotion would make it so."
    )
    backs_default: bool = Field(
        False, description="Whether the model's default promise rests on it while that variant is live."
    )
    basis: Basis = Field("retrains", description="`retrains` where all judges are the lender's own files.")
    settings: AdviceSettings = Field(
        description="What a request needs beside `target_validity` for a promise."
    )
    result: Findings


class FinishedCalibrationPage(BaseModel):
    items: list[FinishedCalibration]
    next_cursor: str | None
