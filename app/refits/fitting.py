"""Fit a job's refits, as many as one step has time for, and put their files to use."""

from collections.abc import Sequence
from functools import partial
from time import monotonic

from app.config import usable_cores
from app.jobs.steps import STEP_SECONDS
from core.arrays import Array, Mask
from core.models.model import Model
from core.refits.fitting import fit_refits, fits_needed
from core.refits.plans import RefitPlan
from model_store.chunks import Commit
from model_store.database import Connection
from model_store.files import add_file
from model_store.formats import ModelSnapshot, RefitRecipe, StandIn

# In a job's progress, one fit counts as much as this many calibrated applicants.
WORK_OF_A_FIT = 100


def fits_of(recipe: RefitRecipe) -> list[tuple[int, int | None]]:
    """Return the number and the child of each fit that a recipe needs, in the order of their files."""
    return fits_needed(recipe.count, recipe.retrain_on == "new_loans")


def fit_more(
    model: Model, plan: RefitPlan, points: Array, is_favorable: Mask, wanted: Sequence[tuple[int, int | None]]
) -> list[bytes]:
    """Return the files of the first of the wanted fits: at least one, and as many as a step has time for."""
    deadline, files = monotonic() + STEP_SECONDS, []
    for more in fit_refits(model, plan, points, is_favorable, wanted, usable_cores()):
        files += more
        if monotonic() > deadline:
            break
    return files


def adding(files: Sequence[bytes]) -> Commit:
    """Return a commit that stores files provisionally. They are removed unless the job keeps them."""
    return partial(_add_files, files)


def _add_files(files: Sequence[bytes], connection: Connection) -> None:
    for content in files:
        add_file(connection, content, is_provisional=True)


def with_refits(snapshot: ModelSnapshot, recipe: RefitRecipe, file_ids: Sequence[str]) -> ModelSnapshot:
    """Return the snapshot with the refits among a recipe's files as further variants."""
    refits = ((file_id, 1.0) for file_id in file_ids[: recipe.count])
    return snapshot._replace(hedged=(*snapshot.hedged, *refits))


def stand_ins_among(recipe: RefitRecipe, file_ids: Sequence[str]) -> list[StandIn]:
    """Return those of a recipe's refits that have refits of their own, with these."""
    children: dict[int, list[str]] = {}
    for (number, child), file_id in zip(fits_of(recipe), file_ids, strict=False):
        if child is not None:
            children.setdefault(number, []).append(file_id)
    return [StandIn(file_ids[number], own) for number, own in children.items()]
