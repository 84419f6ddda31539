"""The worker's task that assesses a returning applicant against the advice that they were given."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from app.pool.workspace import Workspace
from core.errors import inside
from core.features.feature import Row
from core.returns.assessment import Assessed, assess_return
from model_store.formats import ModelSnapshot


def assess(
    workspace: Workspace,
    then: ModelSnapshot,
    live: ModelSnapshot,
    advice: Mapping[str, Any],
    row: Row,
    months_passed: int,
    language: str,
) -> Assessed:
    """Assess a returning applicant by the `live` model, and by `then`, the one that gave the advice."""
    adviser, model = workspace.model(then), workspace.model(live)
    with inside("input"):
        found = assess_return(adviser, model, advice, row, months_passed, language)
    point = model.schema.point({name: row[name] for name in row if name in model.schema.columns})
    return replace(found, warnings=[*found.warnings, *workspace.explainer(live).extremes.notices(point)])
