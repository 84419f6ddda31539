"""The worker's task that checks a returning applicant against the advice that they were given."""

from collections.abc import Mapping, Sequence
from typing import Any

from app.pool.workspace import Workspace
from core.errors import inside
from core.explanation.following import unmet, within_ranges
from core.features.feature import Row
from model_store.formats import ModelSnapshot


def check_return(
    workspace: Workspace,
    then: ModelSnapshot,
    live: ModelSnapshot,
    plans: Sequence[Mapping[str, Any]],
    row: Row,
    tier: str | None,
) -> dict[str, Any]:
    """Return the fields of `schemas.ReturnCheck`.

    `then` has the file and the revision that gave the advice.
    """
    from core.applicant import scored_point

    adviser, model = workspace.model(then), workspace.model(live)
    with inside("input"):
        # A revision may add, drop or derive a feature, so each model gets its own part of the row.
        dropped = set(adviser.schema.names).difference(model.schema.names)
        point_now, score_now = scored_point(model, {k: v for k, v in row.items() if k not in dropped})
        known = {**model.schema.row(point_now), **row}
        given = [feature.name for feature in adviser.schema.features if not feature.derived]
        point, score_then = scored_point(adviser, {name: known[name] for name in given if name in known})
    missed = [unmet(adviser.schema, plan, point) for plan in plans]
    return {
        "followed": any(not features for features in missed),
        "unmet": min(missed, key=len, default=[]),
        "within_ranges": within_ranges(adviser.schema, plans, point),
        "approved_then": bool(adviser.decision.for_advice(tier).approves(score_then, point)),
        "approved_now": bool(model.decision.for_advice(tier).approves(score_now, point_now)),
        "score_then": score_then,
        "score_now": score_now,
        "live_variant": live.variant,
        "warnings": workspace.explainer(live).extremes.notices(point_now),
    }
