"""The settings that a request may give. A new one is a field here and in `core.settings.Settings`."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from app.http.fields import WHOLE, Body, ByFeature, Level, Levels, Text
from core.features.feature import Direction
from core.settings import (
    MAX_ALTERNATIVES,
    MAX_COUNTEROFFERS,
    MAX_MONTHS,
    MAX_SAMPLES,
    MAX_TIMEOUT_MS,
    Method,
    Norm,
    Source,
)

# For these settings, null means "none" and so lifts a model's default. For all others, null is the same as
# leaving it out.
LIFTED_BY_NULL = ("max_changes", "max_cost", "tier", "months", "tolerance")


class Constraint(Body):
    """This applicant's own limits on a feature. They narrow the model's, and never widen them."""

    change: Direction | None = None
    min: Level | None = None
    max: Level | None = None
    values: Levels | None = None
    weight: float | None = Field(None, gt=0)
    max_change: float | None = Field(None, ge=0, description="The most that it may move, in its own units.")
    max_change_share: float | None = Field(None, ge=0, description="The same, as a share of its value.")


class RiskSettings(Body):
    """What the risk and the cost of a counterfactual depend on."""

    theta: float | None = Field(None, ge=1e-6, le=1e6, description="Risk aversion. 1 by default.")
    tau: float | None = Field(None, gt=0, le=1, description="The risk to stay below. 0.2 by default.")
    source: Source | None = Field(None, description="Where the scores come from. `neighborhood` by default.")
    spread: float | None = Field(None, gt=0, le=1, description="For `uniform` and `truncated_gaussian`.")
    sigma: float | None = Field(None, ge=0, le=100, description="The size of the noise. 0.1 by default.")
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES), WHOLE] | None = Field(
        None, description="How many noisy points measure the neighborhood's risk. 1,000 by default."
    )
    seed: Annotated[int, Field(ge=0, le=2**63 - 1), WHOLE] | None = Field(
        None, description="It fixes the noise, so that the same request gets the same answer. 0 by default."
    )
    norm: Norm | None = Field(None, description="How efforts add up to a cost. `l1` by default.")
    constraints: ByFeature[Constraint] | None = Field(
        None, description="Limits by feature name. A request's narrow those in the model's `defaults`."
    )
    max_changes: Annotated[int, Field(ge=0, le=2**31), WHOLE] | None = Field(
        None, description="The most features that a plan may change. Null lifts the model's default."
    )
    max_cost: float | None = Field(
        None, ge=0, description="The most that a plan may cost. Null lifts the model's default."
    )
    tier: Text | None = Field(None, description="One of the model's `tiers`, whose cutoff is then the aim.")
    months: Annotated[int, Field(ge=0, le=MAX_MONTHS), WHOLE] | None = Field(
        None, description="The plan is done after this many. Features age that long, and `per_month` binds."
    )

    def given(self) -> dict[str, Any]:
        """Return the fields that the client gave, as JSON data."""
        fields = self.model_dump(exclude_unset=True)
        return {name: value for name, value in fields.items() if value is not None or name in LIFTED_BY_NULL}


class AdviceSettings(RiskSettings):
    """The settings for advice.

    One that is left out comes from the model's `defaults`, or else the service's.
    """

    target_validity: float | None = Field(None, gt=0, lt=1, description="In place of `tau`, by calibration.")
    calibration_id: Text | None = Field(
        None, description="The calibration for `target_validity`, while it matches. The newest by default."
    )
    keep_promise: bool | None = Field(
        None,
        description="For `defaults`: after a change that outdates the default promise, calibrate again.",
    )
    method: Method | None = Field(None, description="`constrained` by default. `stepwise` is the paper's.")
    alternatives: Annotated[int, Field(ge=0, le=MAX_ALTERNATIVES), WHOLE] | None = Field(
        None, description="How many further plans to give, each on another set of features. 0 by default."
    )
    counteroffers: Annotated[int, Field(ge=0, le=MAX_COUNTEROFFERS), WHOLE] | None = Field(
        None,
        description="The most loans to offer that are approved today, by the model's `offers`. 0 by default. "
        "The plan is then for the full loan where one exists. As a default, it waits for a rate to be set.",
    )
    include_reasons: bool | None = Field(None, description="Whether to give the reasons for the decline.")
    store: bool | None = Field(None, description="Whether to keep the record. True by default.")
    timeout_ms: Annotated[int, Field(ge=1, le=MAX_TIMEOUT_MS), WHOLE] | None = Field(
        None, description="The search then ends with its best plan so far. 2,000 by default. Jobs ignore it."
    )
    tolerance: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Each changed number may go further by this share of its change. It brings ranges.",
    )
    soonest: bool | None = Field(None, description="Whether to take the fewest months, up to `months`.")
    language: Text | None = Field(
        None, description="The language of every `text`: `en` (the default), `es` or `de`."
    )
    prove: bool | None = Field(
        None, description="Whether to bound the cost from below, for trees, scorecards and linear models."
    )

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.tau is not None and self.target_validity is not None:
            raise ValueError("Give tau or target_validity, not both")
        return self
