from app.counterfactuals.records import Order, make_record
from app.pool.workspace import Workspace
from core.features import Row
from model_store.advice import Advice


def explain(workspace: Workspace, order: Order, row: Row, reference: str | None) -> Advice:
    return make_record(order, workspace.explainer(order.lineup).explain(row, order.settings), reference)
