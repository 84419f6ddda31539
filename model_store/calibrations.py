"""Store finished calibrations.

They are read with their model, so each change here marks the model as changed.
"""

import sqlalchemy as sa

from model_store.errors import Conflict
from model_store.models import StoredCalibration, change_model
from model_store.tables import advice, calibrations, jobs, models


def add_calibration(
    connection: sa.Connection, model_id: str, fingerprint: str, calibration: StoredCalibration
) -> None:
    """Store a calibration, if the model still has the `fingerprint` that was calibrated.

    Run in a transaction.
    """
    if change_model(connection, model_id).fingerprint != fingerprint:
        raise Conflict("model_changed", "The model was replaced meanwhile. Calibrate it again.")
    connection.execute(calibrations.insert(), {"model_id": model_id, **vars(calibration)})


def etags_with_other_engine(connection: sa.Connection, engine_version: str) -> dict[str, str]:
    """Return, by id, the etag of each model that has a calibration by another version of the engine."""
    model_ids = sa.select(calibrations.c.model_id).where(calibrations.c.engine_version != engine_version)
    query = sa.select(models.c.id, models.c.etag).where(models.c.id.in_(model_ids))
    return dict(connection.execute(query).all())


def was_started(connection: sa.Connection, model_id: str, params: str) -> bool:
    """Return whether the model has a job with exactly these parameters, however that job ended."""
    query = sa.select(jobs.c.id).where(jobs.c.model_id == model_id, jobs.c.params == params)
    return connection.scalar(query.limit(1)) is not None


def require_uncited(connection: sa.Connection, job_id: str) -> None:
    """Refuse to delete a calibration that the promise in stored advice cites.

    Ids sort by time, so advice that is older than the calibration is not read.
    """
    if model_id := connection.scalar(sa.select(calibrations.c.model_id).filter_by(id=job_id)):
        cites = advice.c.body.contains(f'"calibration_id":"{job_id}"')
        if connection.scalar(
            sa.select(advice.c.id).where(advice.c.model_id == model_id, advice.c.id > job_id, cites).limit(1)
        ):
            message = "The promise in stored advice cites this calibration. A newer one takes its place."
            raise Conflict("calibration_in_use", message)


def withdraw_calibration(connection: sa.Connection, job_id: str) -> None:
    """Delete the calibration that a job left, if it left one. Run in a transaction."""
    if model_id := connection.scalar(sa.select(calibrations.c.model_id).filter_by(id=job_id)):
        change_model(connection, model_id)
        connection.execute(calibrations.delete().filter_by(id=job_id))
