"""Find out whether a decline rests on a protected feature, even where its listed reasons do not show that."""

from typing import TYPE_CHECKING

import numpy as np

from core.answers import LEAST_PULL, Answer, Notice
from core.arrays import Array
from core.features.schema import Schema

if TYPE_CHECKING:
    from core.explanation.reference import Reference
    from core.models.model import Model

PROTECTED_REASON = "protected_reason"
REASONS_UNCHECKED = "reasons_unchecked"
# Without past applicants, a protected number is tried at so many values across its range.
TRIED_VALUES = 33


def protected_inputs(schema: Schema) -> list[int]:
    """Return the columns of the protected features that the model sees, itself or through a derived one."""
    if not schema.is_protected.any():
        return []
    inputs = schema.underlying([column for column, each in enumerate(schema.features) if each.model_input])
    return [column for column in inputs if schema.is_protected[column]]


def protected_notices(
    answer: Answer, model: "Model", reference: "Reference | None", tier: str | None
) -> list[Notice]:
    """Return the warning that an answer still lacks about a protected feature, if any.

    Where the model sees a protected feature, the answer must have been computed with its reasons. Failed
    policy can fill their places, so the score's own principal reasons are looked at apart from it.
    """
    schema = model.schema
    if answer.status == "already_approved" or not schema.is_protected.any():
        return []
    if any(warning.code == PROTECTED_REASON for warning in answer.warnings):
        return []
    point, inputs = schema.point(answer.input), protected_inputs(schema)
    reasons = [reason for reason in answer.reasons if reason.direction != "policy"]
    if inputs and reference and answer.failed_policy:
        reasons = reference.reasons(point, tier)
    columns = [schema.columns[name] for reason in reasons for name in reason.features]
    columns += [column for rule in model.decision.failed_policy(point) for column in rule.columns]
    if names := [schema.names[c] for c in schema.underlying(columns) if schema.is_protected[c]]:
        message = f"A reason rests on the protected {', '.join(names)}. Check that the law allows that."
        return [Notice(PROTECTED_REASON, message)]
    if reasons or model.decision.at_tier(tier).passes(answer.input_score):
        return []
    if names := [schema.names[column] for column in inputs if _counts_against(model, point, column)]:
        message = (
            f"The protected {', '.join(names)} counts against this applicant, and there are no approved past "
            "applicants to tell whether it is a principal reason. Give the model a reference_file_id in a "
            "new revision, and ask for advice again."
        )
        return [Notice(REASONS_UNCHECKED, message)]
    return []


def _counts_against(model: "Model", point: Array, column: int) -> bool:
    """True if another value in this column alone would give the applicant a better score."""
    schema, feature = model.schema, model.schema.features[column]
    if not np.isfinite(feature.bounds).all():
        return True
    values = np.linspace(*feature.bounds, len(feature.values) or TRIED_VALUES)
    others = np.tile(point, (len(values), 1))
    others[:, column] = values if feature.kind == "real" else values.round()
    logits = model.decision.logit(model.predict(np.vstack([point, schema.derive(others, point)])))
    return bool((logits[1:] > logits[0] + LEAST_PULL).any())
