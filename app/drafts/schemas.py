from typing import Literal

from pydantic import BaseModel, Field

from app.http.fields import Body, ByFeature, Level, Name, Text
from app.models.schemas import MAX_LEVELS, Feature, Offers, Rule, Scoring, Submission
from app.settings.schemas import AdviceSettings
from core.features.schema import MAX_FEATURES
from core.letters.holds import Hold
from core.models.formats import Format


class DraftRequest(Body):
    """A table, a model's file, or both. With the file and its class, the draft is tried on the model."""

    file_id: Text | None = Field(None, description="An uploaded table of past applicants.")
    model_file_id: Text | None = Field(None, description="An uploaded model. A card or PMML needs no table.")
    format: Format | None = Field(None, description="That of the model's file. By default its content tells.")
    dictionary_file_id: Text | None = Field(
        None, description="An uploaded table of column names and their descriptions, to tell their meanings."
    )
    meanings: ByFeature[Text | None] = Field(
        {}, description="The meaning that you state for a column, in place of a guess. Null states none."
    )
    currency: Text | None = Field(None, description="The code of the amounts' currency, such as USD.")
    leave_out: list[Text] = Field(
        [], max_length=MAX_FEATURES, description="Columns such as a label or an id."
    )
    label: Text | None = Field(
        None, description="The column of outcomes. It is left out, and shows a swapped class."
    )
    favorable_value: Level | None = Field(None, description="The label's value for a good loan.")
    score_column: Text | None = Field(
        None, description="The column with your own scores. It is left out, and `scoring` is found from it."
    )
    scoring: Scoring | None = None
    favorable_class: Text | None = None
    unfavorable_class: Text | None = None
    favorable_classes: list[Text] | None = Field(None, max_length=MAX_LEVELS)
    cutoff: float | None = None
    output: Literal["probability", "logit", "points"] | None = None
    points_to_double_odds: float | None = Field(None, gt=0)


class Lever(BaseModel):
    """A feature that the advice for a sample of applicants often changes."""

    feature: str
    share: float = Field(description="The share of the sample's plans that change it.")
    direction: Literal["increase", "decrease", "switch", "supply", "wait"]


class Draft(BaseModel):
    """A drafted registration.

    `levers` and `notes` are for its reviewer, and the rest goes into the registration.
    """

    format: Format | None = Field(None, description="That of the model's file, where one was given.")
    features: list[Feature]
    rules: list[Rule]
    defaults: AdviceSettings
    currency: str | None = None
    monthly_budget_share: float | None = None
    offers: Offers | None = Field(None, description="For a model with a loan amount. They lack the `apr`.")
    scoring: Scoring | None = Field(None, description="What was stated, or found from `score_column`.")
    levers: list[Lever] = Field(description="The most used first. Empty where no advice could be tried.")
    notes: list[str] = Field(description="Questions, the most important first, and then what was guessed.")


class Trial(Submission):
    """A registration without its `id`."""

    file_id: Text
    format: Format = "onnx"
    model_id: Name | None = Field(
        None, description="The model whose next revision this is to be, if it is not a new one."
    )


class SampleLetter(BaseModel):
    text: str
    holds: list[Hold] = Field(description="What would keep it from going out, apart from the review.")


class TrialResult(BaseModel):
    """A few `declined` applicants were tried, and so many were `advised` of a plan.

    They come from the reference data, and are synthetic where there is none.
    """

    declined: int
    advised: int
    levers: list[Lever] = Field(description="The most used first.")
    letters: list[SampleLetter] = Field(description="Up to five, whose plans change different features.")
