"""The request and the result of a refit job."""

from typing import Annotated

from pydantic import BaseModel, Field

from app.calibrations.schemas import Groups
from app.http.fields import WHOLE, Body, Level, Name, Text
from app.jobs.schemas import Job
from core.calibration.backtest import Replay
from model_store.formats import RetrainOn
from model_store.variants import MAX_VARIANTS

KIND = "refit"
DEFAULT_REFITS = 20


class RefitRequest(Body):
    """A table of past loans with their outcomes, on which stand-ins for the model's retrains are fitted."""

    model_id: Name
    file_id: Text = Field(description="An uploaded table with the model's features and the label.")
    label: Text = Field(description="The column that says how each loan turned out, in two classes.")
    favorable_value: Level = Field(description="The label's value for a good loan.")
    variants: Annotated[int, Field(ge=1, lt=MAX_VARIANTS), WHOLE] = Field(
        DEFAULT_REFITS, description="How many refits to make. They replace the model's earlier ones."
    )
    seed: Annotated[int, Field(ge=0, lt=2**53), WHOLE] = 0
    promise: float | None = Field(
        None, gt=0, lt=1, description="A validity to calibrate for, make the model's default, and keep."
    )
    retrain_on: RetrainOn = Field(
        "new_loans",
        description="What the next retrain is fitted on. `all_loans` are these and the newer ones together.",
    )
    date_column: Text | None = Field(
        None, description="The column that says when each loan was made. The result then has a `backtest`."
    )
    groups: Groups = Field([])


class PromiseOffer(BaseModel):
    """A validity that the calibration reaches, and the τ that it takes."""

    validity: float
    tau: float
    covered_share: float = Field(description="The share of the declined who get advice with this promise.")


class RefitResult(BaseModel):
    variants: list[str] = Field(description="The names of the variants that were added.")
    agreement: float = Field(
        description="The share of the loans that the refits decide as the live model does."
    )
    calibration_id: str | None = Field(description="Null without a `promise`.")
    family: str = Field(description="The kind of model that the refits are.")
    notes: list[str] = Field(description="What was passed over or only approximated.")
    retrain_on: RetrainOn | None = None
    promise: PromiseOffer | None = Field(
        None, description="Null if none was asked for, or it is out of reach."
    )
    best_promise: PromiseOffer | None = Field(
        None, description="Where the promise is out of reach, the best one that the calibration can give."
    )
    backtest: list[Replay] | None = Field(
        None, description="For each past date, what would have been promised, and what the later model kept."
    )


class Refit(Job):
    """`done` counts refits and calibrated applicants, weighed by their work. `total` is an estimate."""

    result: RefitResult | None
