from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from app.audits.schemas import Since
from app.calibrations.notices import change_notices
from app.http.fields import Body, Name, Text
from app.models.schemas import Parity
from core.answers import Notice
from core.models.formats import Format
from model_store.models import StoredModel

Weight = Annotated[
    float, Field(ge=0, le=1e6, description="Its share in the risk and in calibrations. 0 for a candidate.")
]


class NewVariant(Body):
    """An uploaded file that takes the model's features and gives its classes."""

    name: Name
    file_id: Text
    weight: Weight = 1.0
    format: Format | None = Field(None, description="That of the model's live file by default.")
    score_column: Text | None = Field(
        None,
        description="A column with your own scores by this file. Its letters are held until it "
        "has given them.",
    )
    scores_file_id: Text | None = Field(
        None,
        description="The uploaded table of applicants with that column. The model's reference "
        "data by default.",
    )


class VariantChange(Body):
    weight: Weight


class Promotion(Body):
    """The limits of a promotion.

    With `audit_id`, the variant goes live only if it keeps them on each applicant's latest open letter or,
    where there are no letters, on all stored advice.

    What the audit did not replay, because of its filters or its age, is replayed now.
    """

    audit_id: Text | None = None
    min_validity: float | None = Field(default=None, ge=0, le=1, description="0.95 if it is left out.")
    max_unscorable: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The share that may be unscorable. Without it, unscorable advice counts as broken.",
    )
    since: Since | None = Field(default=None, description="Judge only the advice from then on.")
    promised_only: bool = Field(default=False, description="Judge only the advice that carried a promise.")

    @model_validator(mode="after")
    def _audit_and_limit_together(self) -> Self:
        if (self.audit_id is None) != (self.min_validity is None and self.max_unscorable is None):
            raise ValueError("Give audit_id together with min_validity, max_unscorable or both")
        if self.audit_id is None and (self.since or self.promised_only):
            raise ValueError("Give audit_id together with since or promised_only")
        return self


class Variant(BaseModel):
    model_id: str
    name: str
    file_id: str
    format: Format = "onnx"
    weight: float
    live: bool
    search: Literal["gradient", "gradient_free"]
    created_at: datetime
    refit: bool = Field(False, description="Whether the service fitted it, as a stand-in for a retrain.")
    parity: Parity | None = Field(None, description="Null unless it was added with a `score_column`.")
    warnings: list[Notice] = Field([], description="About the file and, after a change, about the promises.")

    @classmethod
    def of(cls, model: StoredModel, name: str, before: StoredModel | None = None) -> Self:
        """Show a variant. Given the model `before` a change, also warn of the promises that it outdated."""
        variant = model.variants[name]
        warnings = [*variant.warnings, *(change_notices(before, model) if before else ())]
        fields: dict[str, Any] = vars(variant) | {"refit": bool(variant.refit), "warnings": warnings}
        fields["parity"] = Parity.of(variant)
        return cls(model_id=model.id, live=name == model.live_variant, **fields)


class VariantPage(BaseModel):
    items: list[Variant]
    next_cursor: str | None
