"""The request and the result of a training, and the names of the variants that it makes."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from app.http.fields import WHOLE, Body, Name, Text
from app.jobs.schemas import Job
from app.models.schemas import MAX_RULES, Feature, Rule
from app.tables.sheet import MAX_COLUMNS
from core.features.schema import MAX_FEATURES
from core.training.recipe import (
    MAX_BATCH_SIZE,
    MAX_EPOCHS,
    MAX_LAYERS,
    MAX_WIDTH,
    Objective,
    Variation,
)
from model_store.models import FIRST_VARIANT
from model_store.variants import MAX_VARIANTS

KIND = "training"

Width = Annotated[int, Field(ge=1, le=MAX_WIDTH), WHOLE]


class LossWeights(Body):
    """The weights of the terms of the counterfactual objective. The cross-entropy has weight 1."""

    divergence: float | None = Field(None, ge=0, description="0.5 by default.")
    adversarial: float | None = Field(None, ge=0, description="0.25 by default.")
    ridge: float | None = Field(None, ge=0, description="0.1 by default. Too little lets the loss diverge.")


class TrainingSettings(Body):
    """How networks are trained. What is left out follows the objective's paper."""

    objective: Objective | None = Field(None, description="`standard` by default.")
    variation: Variation | None = Field(
        None, description="Variants differ by initial `weights` (the default), and also by their rows."
    )
    hidden: list[Width] | None = Field(None, max_length=MAX_LAYERS, description="The hidden layers' widths.")
    epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS), WHOLE] | None = None
    batch_size: Annotated[int, Field(ge=1, le=MAX_BATCH_SIZE), WHOLE] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**53), WHOLE] | None = None
    loss_weights: LossWeights | None = None


class TrainingRequest(TrainingSettings):
    """A table of past loans with their outcomes, and the model to make of it."""

    model_id: Name = Field(description="A new id or, with `add_variants`, that of a registered model.")
    file_id: Text = Field(description="An uploaded table.")
    label: Text = Field(description="The column that holds the outcome, in two classes.")
    favorable_class: Text = Field(description="The label's value for those who should be approved.")
    variants: Annotated[int, Field(ge=0, lt=MAX_VARIANTS), WHOLE] = Field(
        0, description="How many retrains to make besides the model. A calibration wants about 20."
    )
    add_variants: bool = Field(False, description="Only add variants to a model, by its own features.")
    features: Annotated[list[Feature], Field(min_length=1, max_length=MAX_FEATURES)] | None = Field(
        None, description="As in a registration. By default they are drafted from the file."
    )
    leave_out: list[Text] = Field([], max_length=MAX_COLUMNS, description="Columns to keep out of the draft.")
    rules: list[Rule] = Field([], max_length=MAX_RULES, description="They bind advice, and not the training.")
    cutoff: float = Field(0.5, gt=0, lt=1, description="The least probability that is approved.")


class Metrics(BaseModel):
    """How the live model does on the held-out rows, at its cutoff.

    The last three are null without variants.
    """

    test_rows: int
    accuracy: float
    majority_accuracy: float = Field(description="What always giving the commoner outcome would score.")
    auc: float
    approved_share: float
    disagreement: float | None = Field(description="The share of rows that a variant decides otherwise.")
    contested_share: float | None = Field(description="The share that any of the variants decides otherwise.")
    score_spread: float | None = Field(description="The mean standard deviation of a row's scores.")


class Appraisal(BaseModel):
    """One network on the held-out rows. Lengths are in standard deviations."""

    accuracy: float
    auc: float
    attacked_accuracy: float = Field(description="Under PGD, which may move every column by 0.1.")
    validity: float = Field(description="The share of gradient searches that get a declined row approved.")
    cost: float | None = Field(description="The mean ℓ1 length of those that do.")
    implausibility: float | None = Field(description="Their mean ℓ1 distance to real favorable rows.")
    frozen_share: float = Field(description="The share of attribution on features that cannot change.")


class Tradeoff(BaseModel):
    """A counterfactual `model` beside a `twin` that learned from the cross-entropy alone."""

    accuracy_given_up: float
    model: Appraisal
    twin: Appraisal


class TrainingResult(BaseModel):
    variants: list[str] = Field(description="The names of the variants that were added, besides `base`.")
    metrics: Metrics
    tradeoff: Tradeoff | None = Field(description="Only for a new model of the counterfactual objective.")
    held_out_file_id: str = Field(description="A table of the held-out applicants, to calibrate on.")
    declined_row: int | None = Field(
        None, description="A held-out row of the file, from 0, that the model narrowly declines."
    )
    settings: TrainingSettings = Field(description="As resolved.")
    warnings: list[str] = Field(description="What should keep you from relying on the model as it is.")
    notes: list[str] = Field(description="What was guessed or passed over in reading the file.")


class Training(Job):
    """A training job. `done` and `total` count epochs, over all networks."""

    result: TrainingResult | None


def variant_name(number: int) -> str:
    return f"retrain-{number:03}" if number else FIRST_VARIANT


def last_number(names: Iterable[str]) -> int:
    """Return the highest number among the variants that are named as a training names them, or 0."""
    matches = (re.fullmatch(r"retrain-([0-9]+)", name) for name in names)
    return max((int(match[1]) for match in matches if match), default=0)
