"""Stop a model's promise when returning applicants show that it does not hold.

A new calibration would be made in the same way as the one that failed, so only the lender resumes it.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

from core.answers import Notice
from core.returns.monitor import PromiseCount, is_broken
from model_store.advice import new_advice_id
from model_store.database import Connection
from model_store.errors import Conflict
from model_store.formats import PromiseWatch, Target
from model_store.models import StoredModel, change_model
from model_store.returns import count_tests

logger = logging.getLogger(__name__)


def stop_notice(model: StoredModel) -> Notice | None:
    """Return the warning that the model and its answers carry while its promise is stopped."""
    if not (model.promise_watch and model.promise_watch.stopped_because):
        return None
    message = (
        f"The promise is stopped, so advice has its tau and no promise. "
        f"{model.promise_watch.stopped_because} Find the cause, refit or promise less, and run "
        f"`trex results {model.id} --resume-promise`."
    )
    return Notice("promise_stopped", message)


def unless_stopped(target: Target, model: StoredModel) -> Target:
    """Return the target, which keeps its τ and loses its promise while the model's promise is stopped."""
    stop = stop_notice(model)
    return replace(target, caveat=stop, plan_settings=None) if stop else target


def tests_of(connection: Connection, model: StoredModel) -> list[PromiseCount]:
    """Count the returns that have tested the promise since it was last resumed."""
    return count_tests(connection, model.id, (model.promise_watch or PromiseWatch()).after_letter_id)


def mean_promise(counts: Sequence[PromiseCount]) -> float:
    return round(sum(each.promised * each.tested for each in counts) / sum(c.tested for c in counts), 9)


def stop_if_broken(connection: Connection, model: StoredModel) -> None:
    """Stop the promise if the returns so far are significantly below it. Run in a transaction."""
    if stop_notice(model) or not is_broken(counts := tests_of(connection, model)):
        return
    if change_model(connection, model.id).promise_watch != model.promise_watch:
        return
    tested, kept = sum(each.tested for each in counts), sum(each.kept for each in counts)
    cause = (
        f"Of {tested:,} applicants who followed their plan and met an updated model, it approved {kept:,}. "
        f"That realized validity of {kept / tested:.1%} is significantly below the "
        f"{mean_promise(counts):.1%} that they were promised."
    )
    after = (model.promise_watch or PromiseWatch()).after_letter_id
    change_model(connection, model.id, promise_watch=PromiseWatch(after, cause))
    logger.warning("The promise of the model %s is stopped. %s", model.id, cause)


def resume_promise(connection: Connection, model_id: str) -> StoredModel:
    """Make the promise again. Only the letters from now on test it. Run in a transaction."""
    if not stop_notice(change_model(connection, model_id)):
        raise Conflict("promise_not_stopped", "The model's promise is not stopped.")
    return change_model(connection, model_id, promise_watch=PromiseWatch(new_advice_id()))
