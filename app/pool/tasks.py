"""What a process does before it serves."""

import json

import core
from app.pool.workspace import Workspace, build_model
from core.settings import Settings


def warm_up(workspace: Workspace) -> None:
    """Answer once, so that no request pays for imports or for the first use of the device."""
    from app.demo import lender

    model = build_model(lender.train(rows=200), json.dumps(lender.DEFINITION))
    core.Explainer(model, device=workspace.device).explain(lender.APPLICANT, Settings(sigma=0.01))
