"""The compiled code that only some models need. It is compiled, or loaded from disk, when such a one loads.

No request's deadline pays for it, and a start that has no such model does not wait for it. The searches for
trees and for networks take longest to compile, and a plan of real actions seldom needs them.
"""

from collections.abc import Callable, Iterable

from core.compiling import compile_for_gradients
from core.features.schema import Schema
from core.models.model import Model
from core.problem import followers, spans
from core.solvers.levers import grids
from core.solvers.trees import solver

WARM_UPS: dict[str, Callable[[], None]] = {
    "followers": followers.warm_up,
    "spans": spans.warm_up,
    "levers": grids.warm_up,
    "gradients": compile_for_gradients,
    "trees": solver.warm_up_scores,
    "tree_search": solver.warm_up,
}
# Nearly every drafted model needs these, so a first start compiles them beside the rest, if it has the cores.
USUAL = [name for name in WARM_UPS if name not in ("gradients", "trees", "tree_search")]


def needed_by(model: Model) -> list[str]:
    """Return the names of the code that advice from this model may run."""
    return needed_with(model.schema, model.has_trees)


def needed_with(schema: Schema, has_trees: bool) -> list[str]:
    """Like `needed_by`, for a model that is not loaded."""
    is_needed = {
        "followers": bool(schema.followers),
        "spans": bool(schema.followers),
        "levers": schema.has_actions,
        "gradients": not (has_trees or schema.has_joint_steps),
        "trees": has_trees,
        "tree_search": has_trees and not schema.has_joint_steps,
    }
    return [name for name in WARM_UPS if is_needed[name]]


def warm_up(names: Iterable[str] = WARM_UPS) -> None:
    """Make the code of these names ready to run. By default that is all of it."""
    for name in names:
        WARM_UPS[name]()
